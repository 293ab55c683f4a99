//! Checks the values in the model's words against what its run was shown, with no model, I/O or
//! clock. These checks decide: they quarantine a claim, or fail a strict run. `advice/` reads prose.

mod decimal;
mod lexicon;
pub(crate) mod meaning;
mod measure;
mod needle;
pub(crate) mod scan;

use serde::Serialize;

pub(crate) use lexicon::{Lexicon, has_amount_or_identifier};
pub(crate) use needle::Needle;

use crate::model::Value;
use crate::model::words::words;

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
pub(crate) mod tests;
