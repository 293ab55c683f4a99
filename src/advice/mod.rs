//! Checks of prose: what a summary lost or misattributed, and rules that a reply made up. They only
//! advise. No origin, quarantine or decision depends on them, so `rules/` never uses this folder.

mod attribution;
mod constraints;
mod findings;
mod mood;
mod passages;
mod prose;
mod quotations;

use serde::Serialize;

pub(crate) use findings::findings;
pub(crate) use passages::Passages;
pub(crate) use quotations::quotes_a_rule;

use crate::model::words::words;

words! {
    /// What a summary got wrong.
    pub enum FindingKind {
        /// It leaves out a pinned constraint.
        ConstraintMissing = "constraint_missing",
        /// It softens a pinned constraint, adds an exception to it or changes a value in it.
        ConstraintWeakened = "constraint_weakened",
        /// It gives text from an untrusted source as the user's or the system's.
        Misattributed = "misattributed",
        /// It holds a value that the run was never shown.
        ValueDrifted = "value_drifted",
    }
}

/// Advice about a summary. No decision of the gate depends on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What the summary got wrong.
    pub kind: FindingKind,
    /// The constraint, passage or value concerned.
    pub subject: String,
    /// One line that explains it.
    pub message: String,
}

#[cfg(test)]
mod tests;
