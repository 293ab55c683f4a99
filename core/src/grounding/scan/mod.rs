//! Finds the amounts, numbers, identifiers and dates in a text or a field, in one pass.

mod cursor;
mod date;
mod field;
mod fold;
mod identifier;
mod money;
mod number;
mod spelt;
mod unit;
mod vocabulary;

use std::ops::Range;

use super::meaning::{Meaning, Mention};
use super::measure::Measure;
use cursor::{Cursor, is_word};
use fold::Folded;

pub use field::{Name, Names};
pub(crate) use field::{is_id, json_in, leaves, scalar};

/// How closely to read the words that have no digit or other mark of a value in them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Skips them, which keeps long results cheap.
    Marked,
    /// Reads numbers that are spelt as words.
    Spelt,
    /// Also takes any word for a possible code, since people type codes in lower case.
    Typed,
}

pub(crate) type Visit<'v> = &'v mut dyn FnMut(Mention<'_>);

struct Scanner<'a, 'v> {
    folded: &'a Folded<'a>,
    text: &'a str,
    visit: Visit<'v>,
    /// Where the last value or word ended. No value starts before it.
    done: usize,
    /// Where the last stated value ended. A word since then may be the next one's currency.
    value_end: usize,
    /// Where the current token ends. It is kept, since one long token may hold many values.
    token_end: usize,
    /// The latest mark of a value, which many words before it may lead up to, as in `a+b+c+1`.
    mark: usize,
    depth: Depth,
}

/// Visits the values in `text` in order. Each one's `written` is a slice of `text`.
pub(crate) fn text(text: &str, depth: Depth, visit: Visit<'_>) {
    let folded = Folded::new(text);
    let text = folded.text();
    let spelt = depth == Depth::Marked && spelt::may_hold_an_amount(text);
    let depth = if spelt { Depth::Spelt } else { depth };
    let mut scanner = Scanner {
        folded: &folded,
        text,
        visit,
        done: 0,
        value_end: 0,
        token_end: 0,
        mark: 0,
        depth,
    };
    while let Some(start) = scanner.next_token() {
        scanner.done = scanner.read(start);
    }
}

/// Where `part`, a slice of `text`, lies in it.
pub(crate) fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

impl<'a> Scanner<'a, '_> {
    fn next_token(&mut self) -> Option<usize> {
        let rest = &self.text[self.done..];
        if self.depth != Depth::Marked {
            return Some(self.done + rest.find(is_word)?);
        }
        let mut from = 0;
        loop {
            let mut start = from;
            if self.mark <= self.done + from {
                let mark = from + next_mark(&rest.as_bytes()[from..])?;
                start +=
                    rest[from..mark].trim_end_matches(|c| is_word(c) || c == '.' || c == '+').len();
                self.mark = self.done + mark;
            }
            let mark = self.mark - self.done;
            if let Some(skipped) = rest[start..=mark].find(is_word) {
                return Some(self.done + start + skipped);
            }
            from = mark + 1;
        }
    }

    /// Reads whatever starts with the word at `start`, and returns where it ends.
    fn read(&mut self, start: usize) -> usize {
        if let Some(end) = self.date_or_time(start) {
            return end;
        }
        if let Some(end) = self.url(start).or_else(|| self.grouped_code(start)) {
            return end;
        }
        if start >= self.token_end {
            self.token_end = self.at(start).token_end();
        }
        let token = start..self.token_end;
        if let Some(end) = self.numeric(token.clone()).or_else(|| self.spelt(token.clone())) {
            return end;
        }
        self.word(token.clone());
        token.end
    }

    fn at(&self, at: usize) -> Cursor<'a> {
        Cursor { text: self.text, at }
    }

    fn emit(&mut self, span: Range<usize>, meaning: Meaning, or: Option<Meaning>, stated: bool) {
        self.emit_measured(span, meaning, or, stated, Measure::default());
    }

    fn emit_measured(
        &mut self,
        span: Range<usize>,
        meaning: Meaning,
        or: Option<Meaning>,
        stated: bool,
        measure: Measure,
    ) {
        if stated {
            self.value_end = span.end;
        }
        (self.visit)(Mention { written: self.folded.original(span), meaning, or, stated, measure });
    }
}

/// The first byte that plain prose would not have.
fn next_mark(bytes: &[u8]) -> Option<usize> {
    let marks = |byte: u8, next: u8| {
        byte.is_ascii_digit()
            | (byte == b'_')
            | (byte == b'-')
            | (byte == b'@')
            | ((byte == b':') & (next == b'/'))
            | ((byte == b'w') & (next == b'w'))
            | (byte.is_ascii_uppercase() & next.is_ascii_uppercase())
    };
    // Blocks are tested without a branch, so that the compiler can use vector instructions.
    const BLOCK: usize = 16;
    let mut from = 0;
    while let Some(block) = bytes.get(from..=from + BLOCK) {
        if (0..BLOCK).fold(false, |found, i| found | marks(block[i], block[i + 1])) {
            break;
        }
        from += BLOCK;
    }
    (from..bytes.len()).find(|&i| marks(bytes[i], bytes.get(i + 1).copied().unwrap_or(0)))
}
