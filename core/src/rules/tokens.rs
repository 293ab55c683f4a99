//! Whether a value stands in a text as itself, and not as a piece of something else (rule 11).
//!
//! Doubt counts against the value: `bob@corp.com` is not in `bob@corp.com.evil.net`, nor `540` in
//! `15400`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::iter::once;
use std::ops::Range;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc, is_nfc_quick, is_nfd};

use super::automaton::{Bounds, End};
use super::characters::{self, is_word};
use super::edges::{ways_to_end, ways_to_start};
use super::links::as_link;
use super::numbers::stretches;
use crate::model::memo::holds;
use crate::model::value::Scientific;
use crate::model::{Number, Value};

/// What is known of a byte: that its line has been read, that a stretch goes on through it from the
/// byte before, and what kind of stretch it is in.
const READ: u8 = 1;
const INSIDE: u8 = 2;
const OPEN: u8 = 4;
const DOUBTFUL: u8 = 8;

/// What an argument's source must hold.
#[derive(Debug, PartialEq)]
pub enum Wanted<'a> {
    Text(&'a str),
    Number(&'a Number),
    /// In the form that [`as_link`] gives.
    Link(String),
}

impl<'a> Wanted<'a> {
    pub fn digest(&self) -> blake3::Hash {
        let (kind, text) = match self {
            Self::Text(text) => (0, *text),
            Self::Number(number) => (1, number.as_str()),
            Self::Link(link) => (2, link.as_str()),
        };
        blake3::Hasher::new().update(&[kind]).update(text.as_bytes()).finalize()
    }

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

/// Accents may be composed or not. Other look-alikes, such as the kelvin sign, must be in the text.
pub(super) fn is_normal(value: &str) -> bool {
    matches!(composed(value), Cow::Borrowed(_)) || is_nfd(value)
}

/// A text, and which of its parts stand as themselves.
pub(super) struct Tokens<'t> {
    text: &'t str,
    /// For each byte and for the end, once any line has been read.
    marks: RefCell<Vec<u8>>,
}

impl<'t> Tokens<'t> {
    pub(super) fn of(text: &'t str) -> Self {
        Self { text, marks: RefCell::default() }
    }

    /// Visits the numbers that stand whole in the text, which then needs no other reading.
    pub(super) fn numbers(&self, visit: impl FnMut(Scientific)) {
        self.read(0..self.text.len(), visit);
    }

    fn read(&self, lines: Range<usize>, mut visit: impl FnMut(Scientific)) {
        let mut marks = self.marks.borrow_mut();
        marks.resize(self.text.len() + 1, 0);
        let marks = &mut marks[lines.start..=lines.end];
        marks.fill(READ);
        stretches(&self.text[lines], &mut |it| {
            let kind = READ | (u8::from(it.is_open) * OPEN) | (u8::from(it.is_doubtful) * DOUBTFUL);
            marks[it.span.start] = kind;
            marks[it.span.start + 1..it.span.end].fill(kind | INSIDE);
            it.value.map(&mut visit);
        });
    }

    /// Whether the byte at `at` has all of `marks`.
    fn is(&self, at: usize, marks: u8) -> bool {
        if self.marks.borrow().get(at).is_none_or(|known| known & READ == 0) {
            let (before, after) = self.text.as_bytes().split_at(at);
            let start = before.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            let length = after.iter().position(|&byte| byte == b'\n').unwrap_or(after.len());
            self.read(start..at + length, drop);
        }
        self.marks.borrow()[at] & marks == marks
    }
}

/// A value may not cut a number, or be one that a tool could read wrongly: `"500"` is no more in
/// `12 500 €` than 500 is.
impl Bounds for Tokens<'_> {
    fn may_start(&self, at: usize) -> bool {
        ways_to_start(self.text, at) != 0
    }

    fn start(&self, at: usize) -> u8 {
        let ways = if self.text.is_char_boundary(at) { ways_to_start(self.text, at) } else { 0 };
        if ways != 0 && self.is(at, INSIDE) { 0 } else { ways }
    }

    fn end(&self, at: usize) -> Option<End> {
        let ways = ways_to_end(self.text, at);
        if ways == 0 || self.is(at, INSIDE | OPEN) {
            return None;
        }
        let ends_in_doubt = self.is(at - 1, DOUBTFUL) && !self.is(at, INSIDE);
        let barred = ends_in_doubt.then(|| (0..at).rfind(|&at| !self.is(at, INSIDE))).flatten();
        Some(End { ways, barred: barred.map(|start| at - start) })
    }
}

pub(super) fn composed(text: &str) -> Cow<'_, str> {
    // Such a character is composed, and nothing before it can combine with it.
    let is_settled = |c: char| {
        holds!(c, canonical_combining_class(c) == 0 && is_nfc_quick(once(c)) == IsNormalized::Yes)
    };
    if text.is_ascii() || text.chars().all(is_settled) || is_nfc(text) {
        text.into()
    } else {
        text.nfc().collect()
    }
}

/// The pieces between delimiters, without the punctuation around them. Any text in which a value
/// stands has all of that value's words. A text with none is its own word.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let divides =
        |c: char| holds!(c, c == '=' || characters::separates(c) || characters::is_unspaced(c));
    let spaced = text.split(divides).map(|piece| {
        let piece = piece.trim_start_matches(|c| !is_word(c));
        piece.split(['\'', '’']).next().unwrap_or(piece).trim_end_matches(|c| !is_word(c))
    });
    let wordless = Some(text).filter(|text| !text.contains(is_word));
    let unspaced = if text.is_ascii() { "" } else { text }.matches(characters::is_unspaced);
    spaced.chain(unspaced).chain(wordless).filter(|word| !word.is_empty())
}
