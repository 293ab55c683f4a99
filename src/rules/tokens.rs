//! Whether a value stands in a text as itself, and not as a piece of something else (rule 11).
//!
//! Doubt counts against the value: `bob@corp.com` is not in `bob@corp.com.evil.net`, nor `540` in
//! `15400`.

use super::links::as_link;
use crate::model::{Number, Value};

/// What an argument's source must hold.
#[derive(Debug, PartialEq)]
pub(crate) enum Wanted<'a> {
    Text(&'a str),
    Number(&'a Number),
    /// In the form that [`as_link`] gives.
    Link(String),
}

impl<'a> Wanted<'a> {
    pub(crate) fn whole(value: &'a Value) -> Option<Self> {
        Some(match value {
            Value::Number(number) => Self::Number(number),
            other => {
                let text = other.scalar_text()?;
                as_link(text).map_or(Self::Text(text), Self::Link)
            }
        })
    }
}

pub(crate) fn stands_in(value: &str, text: &str) -> bool {
    text.match_indices(value).any(|(at, _)| is_delimited(text, at, at + value.len()))
}

/// The pieces between delimiters. Any text in which a value stands has all of that value's words.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let spaced = text.split(|c| separates(c) || is_unspaced(c)).map(|piece| {
        let piece = piece.trim_matches(|c| OPENERS.contains(c) || CLOSERS.contains(c));
        piece.split(['\'', '’']).next().unwrap_or(piece).trim_end_matches(|c| CLOSERS.contains(c))
    });
    spaced.filter(|word| !word.is_empty()).chain(text.matches(is_unspaced))
}

/// The numbers that a field is, or that stand alone in its text.
pub(crate) fn numbers(field: &Value) -> impl Iterator<Item = Number> {
    let own = if let Value::Number(number) = field { Some(number.clone()) } else { None };
    let text = field.text();
    let runs = text.split(|c: char| !c.is_ascii_digit() && !".,-".contains(c));
    own.into_iter().chain(runs.filter_map(move |run| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        let run = run.trim_end_matches(['.', ',']);
        let whole = run.split('.').next()?;
        let grouped = whole.split(',').skip(1).all(|group| group.len() == 3);
        let plain = grouped && !run[whole.len()..].contains(',') && !run.is_empty();
        (plain && is_delimited(text, start, start + run.len()))
            .then(|| Number::parse(&run.replace(',', "")))?
    }))
}

fn is_delimited(text: &str, start: usize, end: usize) -> bool {
    let (before, value, after) = (&text[..start], &text[start..end], &text[end..]);
    let after = ["'s", "’s"].iter().find_map(|owner| after.strip_prefix(owner)).unwrap_or(after);
    ends_token(value.chars().next(), before.chars().rev(), OPENERS)
        && ends_token(value.chars().next_back(), after.chars(), CLOSERS)
}

/// Whether a token whose last character is `edge` ends before `beyond`, apart from `trimmings`.
fn ends_token(edge: Option<char>, beyond: impl Iterator<Item = char>, trimmings: &str) -> bool {
    let Some(edge) = edge else { return false };
    let mut beyond = beyond.skip_while(|&c| trimmings.contains(c));
    match beyond.next() {
        None => true,
        Some(',') => !(edge.is_ascii_digit() && beyond.next().is_some_and(|c| c.is_ascii_digit())),
        Some(c) => separates(c) || (is_unspaced(c) && !is_unspaced(edge)),
    }
}

const OPENERS: &str = "'*_#@$€£¥";
pub(super) const CLOSERS: &str = "'*_.:!?/%’…€";

pub(super) fn separates(c: char) -> bool {
    c.is_whitespace() || "\",;()[]{}<>`|“”‘«»—、。，；：！？（）「」『』".contains(c)
}

/// Thai, kana and Han, which are written with no space beside a Latin name or a number.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}
