//! The spellings that a tool might take for one target (rule 10).

use super::links::as_link;
use crate::model::Number;
use crate::model::text::fold;

/// One form for all of them.
pub(crate) fn loosest(text: &str) -> String {
    let text = fold(text);
    Number::parse(&text).map_or_else(|| as_link(&text).unwrap_or(text), |number| number.canonical())
}
