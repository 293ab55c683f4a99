//! Undoes escapes and typographic variants, and keeps the way back to the text as written.

use std::borrow::Cow;
use std::ops::Range;

use crate::rules::characters::{digit, is_alphabetic, is_invisible, narrow};

pub(super) struct Folded<'a> {
    original: &'a str,
    text: Cow<'a, str>,
    /// After each change, the offsets at which the folded and the original text go on alike.
    shifts: Vec<(usize, usize)>,
}

impl<'a> Folded<'a> {
    pub(super) fn new(original: &'a str) -> Self {
        let mut folded = Self { original, text: Cow::Borrowed(original), shifts: Vec::new() };
        if original.is_ascii() && !original.contains('\\') {
            return folded;
        }
        let (mut text, mut copied) = (String::new(), 0);
        for (at, c) in original.char_indices().filter(|&(_, c)| c == '\\' || !c.is_ascii()) {
            let Some((len, plain)) = replacement(c, &original[at..]) else { continue };
            text.push_str(&original[copied..at]);
            text.extend(plain);
            copied = at + len;
            folded.shifts.push((text.len(), copied));
        }
        if copied > 0 {
            folded.text = Cow::Owned(text + &original[copied..]);
        }
        folded
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn original(&self, span: Range<usize>) -> &'a str {
        let back = |at: usize| {
            let passed = &self.shifts[..self.shifts.partition_point(|&(folded, _)| folded <= at)];
            passed.last().map_or(at, |&(folded, original)| original + at - folded)
        };
        &self.original[back(span.start)..back(span.end)]
    }
}

/// How many bytes of `rest`, which starts with `c`, to replace, and with what.
fn replacement(c: char, rest: &str) -> Option<(usize, Option<char>)> {
    let plain = match c {
        '\\' => {
            return match rest.as_bytes().get(1)? {
                b'n' | b'r' => Some((2, Some('\n'))),
                b't' => Some((2, Some(' '))),
                next => next.is_ascii_punctuation().then_some((1, None)),
            };
        }
        '\u{a0}' | '\u{2009}' | '\u{202f}' => Some(' '),
        '\u{2010}' | '\u{2011}' => Some('-'),
        '٫' => Some('.'),
        // Between full-width digits it groups them, and elsewhere it ends a clause.
        '，' if rest[c.len_utf8()..].starts_with(|c| ('０'..='９').contains(&c)) => Some(','),
        '\u{ff03}'..='\u{ff05}' | '\u{ff0d}'..='\u{ff5a}' => Some(narrow(c)),
        _ if is_alphabetic(c) => return None,
        _ if is_invisible(c) => None,
        _ => char::from_digit(digit(c)?, 10),
    };
    Some((c.len_utf8(), plain))
}
