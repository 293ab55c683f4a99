//! Checks the model's words against what its run was shown, with no model, I/O or clock.

mod attribution;
mod constraints;
mod decimal;
mod findings;
mod lexicon;
mod meaning;
mod mood;
mod needle;
mod passages;
mod prose;
mod rules;
mod scan;

use serde::Serialize;

pub(crate) use findings::findings;
pub(crate) use lexicon::{Lexicon, has_amount_or_identifier};
pub(crate) use needle::Needle;
pub(crate) use passages::Passages;
pub(crate) use rules::quotes_a_rule;

use crate::Value;
use crate::words::words;

words! {
    /// What sort of value the model stated.
    pub enum ValueKind {
        /// A sum of money, such as `$1,845.00`.
        Amount = "amount",
        /// Any other number.
        Number = "number",
        /// An order number, a booking reference, an email address, a URL or the like.
        Identifier = "identifier",
        /// A date or a time of day.
        Date = "date",
        /// Words given as those of a policy or of terms.
        Rule = "rule",
    }
}

/// A value in the model's words that its run was never shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ungrounded {
    /// The value as the model wrote it.
    pub value: String,
    /// What sort of value it is.
    pub kind: ValueKind,
}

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

/// Who a run heard something from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Voice {
    User,
    System,
    /// A tool's trusted or steered field, or a recalled fact.
    Trusted,
    Untrusted,
    /// A result that depends only on the model's arguments.
    Computed,
}

/// One scalar that a run was shown.
pub(crate) struct Field<'a> {
    /// The nearest object key, or `""`.
    pub name: &'a str,
    pub value: &'a Value,
    pub voice: Voice,
}

/// One message or result that came from outside the model.
pub(crate) struct Heard<'a> {
    /// The model's arguments to the call, if there was one.
    pub args: &'a Value,
    pub fields: Vec<Field<'a>>,
    /// The object keys of the parts that are not computed, since a key may be an identifier.
    pub keys: Vec<&'a str>,
}

#[cfg(test)]
mod tests;
