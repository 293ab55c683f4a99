//! Tells identifiers from the words and numbers that look like them.

use std::ops::Range;

use super::cursor::{Cursor, is_digits, is_word};
use super::money::names_cents;
use super::number::LONG;
use super::vocabulary::{
    ACRONYMS, COUNTED, FOLLOWERS, LABELS, NOUNS, STANDARDS, STATUSES, TECHNICAL, UNITS,
};
use super::{Depth, Scanner};
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::Meaning;
use crate::rules::characters::is_in;
use crate::rules::word_lists::listed;

/// How strongly the words before a token announce an identifier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cue {
    None,
    /// "order", "card".
    Noun,
    /// "ID:", "#".
    Label,
    /// "ending in", "****".
    Ending,
}

impl Cue {
    pub(super) fn before(token: Cursor) -> Self {
        let before = token.before();
        if ["****", "•", "…"].iter().any(|mask| before.ends_with(mask)) {
            return Self::Ending;
        }
        let (mut at, mut word) = token.previous_word();
        if listed!("is was are", word) {
            (at, word) = at.previous_word();
        }
        let earlier = || at.previous_word().1;
        match () {
            () if before.ends_with('#') => Self::Label,
            () if word.is_empty() => Self::None,
            () if listed!("ending digits", word) => Self::Ending,
            () if listed!("in with", word) && listed!("ending ends", earlier()) => Self::Ending,
            () if listed!("code", word) && is_status(earlier(), token) => Self::None,
            () if listed!(LABELS, word) => Self::Label,
            () if listed!("number", word) && listed!(NOUNS, earlier()) => Self::Label,
            () if listed!(NOUNS, word) => Self::Noun,
            () => Self::None,
        }
    }
}

/// Whether the `code` is like those of "exit code 137" and "failed with code 503".
fn is_status(qualifier: &str, mut code: Cursor) -> bool {
    let is_owned = listed!(NOUNS, qualifier) || listed!("security access verification", qualifier);
    listed!(STATUSES, qualifier) || !is_owned && code.integer(3..=3).is_some() && code.ends_token()
}

impl Scanner<'_, '_> {
    pub(super) fn url(&mut self, start: usize) -> Option<usize> {
        let mut c = self.at(start);
        c.eat(&["www."]).or_else(|| {
            c.take_ascii(u8::is_ascii_alphanumeric);
            c.eat(&["://"])
        })?;
        let address = c.take(|c| is_word(c) || c.is_ascii_graphic() && !is_in("\"'`<>()[]{}|*", c));
        let kept = address.trim_end_matches(['.', ',', ';', ':', '!', '?', '_']);
        let end = c.at - (address.len() - kept.len());
        self.code(start..end, !kept.is_empty());
        Some(end)
    }

    /// IBANs, card numbers and telephone numbers, which are written with spaces in them.
    pub(super) fn grouped_code(&mut self, start: usize) -> Option<usize> {
        let here = self.at(start);
        let span = iban(here).or_else(|| card(here)).or_else(|| telephone(here))?;
        let span = span.start.max(self.done)..span.end;
        self.code(span.clone(), true);
        Some(span.end)
    }

    /// Emits a run of digits if it is an identifier, and says whether it was.
    pub(super) fn digit_code(&mut self, token: Range<usize>, number: Decimal) -> bool {
        let digits = &self.text[token.clone()];
        if digits.len() < 3 {
            return false;
        }
        let start = self.at(token.start);
        let (meaning, or) = match Cue::before(start) {
            Cue::Ending => (Meaning::Ending(digits), None),
            Cue::Label => (Meaning::Code(digits), None),
            _ if start.before().ends_with('.') || digits.len() < 4 => return false,
            _ if digits.starts_with('0') => (Meaning::Code(digits), None),
            Cue::None if digits.len() < LONG => return false,
            _ if names_cents(start) => return false,
            _ => (Meaning::Code(digits), Some(Meaning::Number(number))),
        };
        self.emit(self.with_hash(token), meaning, or, true);
        true
    }

    /// Reads a token that is no number, date or address.
    pub(super) fn word(&mut self, token: Range<usize>) {
        let text = &self.text[token.clone()];
        let cue = || Cue::before(self.at(token.start));
        let stated = if text.contains('@') {
            text.rsplit('@').next().is_some_and(|host| host.contains('.'))
        } else if text.contains(|c: char| c.is_ascii_digit()) {
            if let Some(tail) = glued_sentence(text) {
                return self.word(token.start..token.end - tail);
            }
            let is_term = || listed!(TECHNICAL, text) || listed!("p0 p1 p2 p3 p4", text);
            let announced =
                || cue() >= Cue::Label || cue() == Cue::Noun && is_capitals(text) && !is_term();
            if text.len() <= 3 { announced() } else { !is_ordinary(text) }
        } else if text.bytes().all(|b| b.is_ascii_uppercase()) {
            (5..=10).contains(&text.len()) && is_capital_code(text, cue())
        } else if text.contains('_') {
            cue() == Cue::Label
        } else if text.contains('-') || self.depth == Depth::Typed && text.len() > 4 {
            false
        } else {
            return;
        };
        self.code(token, stated);
    }

    fn code(&mut self, span: Range<usize>, stated: bool) {
        let code = &self.text[span.clone()];
        let version = code.strip_prefix(['v', 'V']).filter(|rest| rest.split('.').all(is_digits));
        let or = version.filter(|version| version.contains('.')).map(Meaning::Code);
        self.emit(self.with_hash(span), Meaning::Code(code), or, stated);
    }

    fn with_hash(&self, span: Range<usize>) -> Range<usize> {
        span.start - usize::from(self.text[..span.start].ends_with('#'))..span.end
    }
}

fn is_capitals(text: &str) -> bool {
    !text.contains(char::is_lowercase)
}

/// The length of `.Then` in `HAT084.Then`, where a space is missing after a sentence.
fn glued_sentence(token: &str) -> Option<usize> {
    let (code, word) = token.split_once('.')?;
    let rest = word.strip_prefix(|c: char| c.is_ascii_uppercase())?;
    (!code.is_empty() && rest.bytes().all(|b| b.is_ascii_lowercase())).then_some(word.len() + 1)
}

/// Whether a token with a digit in it is a term of the language: `sha256`, `top-10`, `p99_ms`.
fn is_ordinary(token: &str) -> bool {
    let mut previous = "";
    let mut after_term = false;
    token.split(['-', '_', '.']).all(|part| {
        let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
        let count = &part[stem.len()..];
        let unit = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let ordinary = if !part.contains(|c: char| c.is_ascii_digit()) {
            true
        } else if stem.is_empty() {
            let named = listed!(TECHNICAL, previous) || listed!(COUNTED, previous);
            // `v2.1` is a term, and `v2.14.1` names one release.
            std::mem::take(&mut after_term)
                || named && count.len() <= 4 && !token.contains('_')
                || listed!(STANDARDS, previous) && count.len() <= 5
        } else {
            let percentile = listed!("p", stem) && (count.len() == 2 || count.starts_with("99"));
            after_term = percentile && count.len() <= 4
                || listed!(TECHNICAL, part)
                || listed!(TECHNICAL, stem) && count.len() <= 3
                || listed!(STANDARDS, part)
                || listed!(STANDARDS, stem) && count.len() <= 5
                || listed!("fy", stem) && count.len() == 4
                || listed!("v q h", stem) && count.len() == 1;
            after_term || !previous.is_empty() && part.len() <= 4 && listed!(UNITS, unit)
        };
        previous = part;
        ordinary
    })
}

/// Whether `word` is letters that could be English.
pub(super) fn is_pronounceable(word: &str) -> bool {
    let letters = || word.bytes().map(|b| b.to_ascii_lowercase());
    let follows = |(a, b): (u8, u8)| FOLLOWERS[usize::from(a - b'a')].as_bytes().contains(&b);
    letters().all(|b| b.is_ascii_lowercase())
        && letters().any(|b| b"aeiouy".contains(&b))
        && letters().zip(letters().skip(1)).all(follows)
}

/// Whether a word in capitals is a code, as against an acronym or a word that is shouted.
fn is_capital_code(word: &str, cue: Cue) -> bool {
    let english = is_pronounceable(word);
    let inflected = ["ED", "ING", "ION", "ER", "LY"].iter().any(|ending| word.ends_with(ending));
    let coded = match cue {
        Cue::None => !english && word.len() == 6,
        Cue::Noun => !english,
        Cue::Label | Cue::Ending => !english || word.len() == 6 && !inflected,
    };
    coded && !listed!(ACRONYMS, word)
}

fn iban(mut c: Cursor) -> Option<Range<usize>> {
    let start = c.at;
    let [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', b' ', ..] = c.rest().as_bytes() else {
        return None;
    };
    c.at += 4;
    for index in 0..8 {
        let group = c.attempt(|c| {
            c.eat(&[" "])?;
            let group = c.take(is_word);
            let is_bank = index == 0 && is_capitals(group);
            let fits = is_bank || group.contains(|c: char| c.is_ascii_digit());
            (fits && (1..=4).contains(&group.len())).then_some(group)
        });
        if group.is_none_or(|group| group.len() < 4) {
            break;
        }
    }
    (c.at - start >= "NO93 8601 1117 947".len()).then_some(start..c.at)
}

fn card(mut c: Cursor) -> Option<Range<usize>> {
    let start = c.at;
    c.integer(4..=4)?;
    for _ in 0..3 {
        c.eat(&[" "])?;
        c.integer(4..=4)?;
    }
    c.ends_token().then_some(start..c.at)
}

/// `+44 20 7946 0958` or `(555) 123-4567`.
fn telephone(mut c: Cursor) -> Option<Range<usize>> {
    let start = c.at.checked_sub(1)?;
    let opening = c.before().strip_suffix(['+', '(']).filter(|before| !before.ends_with(is_word));
    let international = opening.is_some() && c.before().ends_with('+');
    let mut digits = opening
        .map(|_| c.digits().len())
        .filter(|len| (1..=3).contains(len) || international && *len > 10)?;
    if !international && !c.rest().starts_with(") ") {
        return None;
    }
    while digits < 11 + usize::from(international)
        && let Some(group) = c.attempt(|c| {
            c.eat(&[") ", " (", " ", "-"]).map(|_| c.digits().len()).filter(|&len| len > 1)
        })
    {
        digits += group;
    }
    ((10..=15).contains(&digits) && c.ends_token()).then_some(start..c.at)
}
