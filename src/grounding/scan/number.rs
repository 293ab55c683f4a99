//! Numbers written in digits, with their units.

use std::ops::Range;

use super::Scanner;
use super::cursor::{Cursor, is_digits, listed};
use super::date::ORDINALS;
use super::identifier::{Cue, is_pronounceable};
use super::money::{Currency, currency_after, currency_before, names_cents, names_money};
use super::vocabulary::UNITS;
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::Meaning;

/// A run of this many digits, with no separator or currency, is taken for an identifier.
pub(super) const LONG: usize = 7;

/// Takes the groups that follow the first digits: `,845`, or the Indian `,23,456`.
fn groups(c: &mut Cursor, separator: &str) -> usize {
    const MOST: usize = 12;
    let (mut ahead, mut count) = (*c, 0);
    for seen in 1..=MOST {
        match ahead.eat(&[separator]).map(|_| ahead.digits().len()) {
            Some(3) => (*c, count) = (ahead, seen),
            Some(2) if separator == "," && count == 0 => {}
            _ => break,
        }
    }
    count
}

/// Reads a number. Only a `continental` one can be `12,50`, `1.845` for 1845, or `1 845`.
fn figure(c: &mut Cursor, continental: bool) -> Option<Decimal> {
    let start = *c;
    let first = c.digits();
    let outside = start.before().strip_suffix('.').map(|b| b.chars().next_back().unwrap_or(' '));
    if outside.is_some_and(|c| " $(".contains(c)) {
        return Decimal::from_parts("", first);
    }
    let in_a_row = start.before().ends_with(',');
    let mut points: &[&str] = if continental { &[".", ","] } else { &["."] };
    if first.len() <= 3 && !first.starts_with('0') {
        for separator in [",", ".", "'", "’", " "] {
            let mut ahead = *c;
            let count = groups(&mut ahead, separator);
            let comma_follows = matches!(ahead.rest().as_bytes(), [b',', b'0'..=b'9', ..]);
            let grouped = match separator {
                "," => !in_a_row,
                "." => continental || count > 1 || comma_follows && !in_a_row,
                " " => continental,
                _ => true,
            };
            if count > 0 && grouped {
                *c = ahead;
                points = if separator == "." { &[","] } else { points };
                break;
            }
        }
    }
    let whole = &c.text[start.at..c.at];
    let fraction = c.attempt(|c| c.eat(points).map(|_| c.digits()).filter(|run| !run.is_empty()));
    Decimal::from_parts(whole, fraction.unwrap_or_default())
}

/// Takes `k` or ` million`, as a power of ten. A bare `5m` is minutes or metres.
fn scale(c: &mut Cursor, is_money: bool) -> Option<i32> {
    c.attempt(|c| {
        let glued = c.eat(&[" "]).is_none();
        match c.letters() {
            word if listed("thousand", word) || glued && listed("k", word) => Some(3),
            word if listed("million", word) || glued && is_money && listed("m mm", word) => Some(6),
            word if listed("billion bn", word) || glued && is_money && listed("b", word) => Some(9),
            _ => None,
        }
        .filter(|_| c.ends_word())
    })
}

/// Whether `tail`, which is glued to a number, is a unit or the rest of a phrase: `ms`, `h30m`,
/// `-year-old`, `.Then`.
fn is_unit(tail: &str) -> bool {
    if let Some(words) = tail.strip_prefix(['-', '.']) {
        return words.split('-').all(|word| {
            let mut letters = word.chars();
            let plain =
                letters.next().is_some_and(char::is_alphabetic) && letters.all(char::is_lowercase);
            plain || listed(UNITS, word) || word.len() <= 2 && is_digits(word)
        }) && words.starts_with(char::is_alphabetic);
    }
    // A size: `10x12`, `24x7`.
    if tail.starts_with('x') && tail[1..].split('x').all(|n| n.len() <= 4 && is_digits(n)) {
        return true;
    }
    if let Some((unit, noun)) = tail.split_once('-')
        && listed(UNITS, unit)
        && noun.chars().all(char::is_alphabetic)
    {
        return true;
    }
    let is_hex = tail.bytes().all(|b| b.is_ascii_hexdigit());
    if tail.len() > 2 && !is_hex && !tail.contains(char::is_uppercase) && is_pronounceable(tail) {
        return true;
    }
    let mut units = tail.split(|c: char| c.is_ascii_digit() || "-.".contains(c));
    let compound = tail.contains(|c: char| c.is_ascii_digit());
    tail.ends_with(char::is_alphabetic)
        && !(compound && tail.contains(char::is_uppercase))
        && units.all(|unit| unit.is_empty() || listed(UNITS, unit))
}

impl Scanner<'_, '_> {
    /// Reads `token` as one or more numbers, unless it is an identifier.
    pub(super) fn numeric(&mut self, token: Range<usize>) -> Option<usize> {
        let text = &self.text[token.clone()];
        if !text.starts_with(|c: char| c.is_ascii_digit()) {
            let (code, digits) = text.split_at_checked(3)?;
            let glued = digits.starts_with(|c: char| c.is_ascii_digit())
                && digits.bytes().all(|b| b.is_ascii_digit() || b == b'.')
                && listed("usd eur gbp", code);
            return glued.then(|| self.amount(token.start + 3))?;
        }
        if let Some(end) = self.amount(token.start) {
            return Some(end);
        }
        if self.numbers_a_list(token.clone()) {
            return Some(token.end);
        }
        if self.at(token.start).rest().starts_with("24/7") && self.at(token.end + 2).ends_word() {
            return Some(token.end + 2);
        }
        self.number(token)
    }

    fn amount(&mut self, start: usize) -> Option<usize> {
        let free = self.value_end.min(self.done);
        let prefix = currency_before(&self.text[free..start]);
        let read = |continental| {
            let mut c = self.at(start);
            let number = figure(&mut c, continental)?;
            let number = number.scaled(scale(&mut c, prefix.is_some()).unwrap_or(0));
            let (currency, span) = match prefix {
                Some((currency, at)) => (currency, free + at..c.at),
                None => currency_after(c).map(|(currency, end)| (currency, start..end))?,
            };
            Some((currency, number, span))
        };
        let mut ahead = self.at(start);
        ahead.digits();
        let separated = matches!(ahead.rest().as_bytes(), [b',' | b'.' | b' ', b'0'..=b'9', ..]);
        let continental = separated.then(|| read(true)).flatten();
        let continental = continental.filter(|(currency, ..)| *currency == Currency::Other);
        let (currency, number, span) = continental.or_else(|| read(false))?;
        let end = span.end;
        self.emit(span, currency.amount(number), None, true);
        Some(end)
    }

    /// `1.`, `2)` or `3.1.` at the start of a line, with an item after it.
    fn numbers_a_list(&self, token: Range<usize>) -> bool {
        let mut before = self.text[..token.start].bytes().rev().take(16);
        let starts_line = before.find(|b| !b" \t*#>-(".contains(b)).is_none_or(|b| b == b'\n');
        let mut after = self.at(token.end);
        starts_line
            && self.text[token].split('.').all(|part| part.len() <= 2 && is_digits(part))
            && after.eat(&[". ", ") ", ".**", ".\t"]).is_some()
            && !after.rest().starts_with(['*', '/', '+', '-']) | after.rest().starts_with("**")
    }

    fn number(&mut self, token: Range<usize>) -> Option<usize> {
        let start = self.at(token.start);
        let mut c = start;
        let number = figure(&mut c, false)?;
        let digits = &self.text[token.start..c.at];
        let tail = self.text.get(c.at..token.end).unwrap_or_default();
        if tail.is_empty() && is_digits(digits) && self.digit_code(token.clone(), number) {
            return Some(token.end);
        }
        if ORDINALS.iter().any(|suffix| listed(suffix, tail.split('-').next().unwrap_or(tail))) {
            let day = Meaning::Ordinal(number.to_u16().unwrap_or(0));
            self.emit(token.clone(), day, None, false);
            return Some(token.end);
        }
        if let Some(last) = tail.strip_prefix('-').filter(|last| self.is_range(start, digits, last))
        {
            self.emit(token.start..c.at, Meaning::Number(number), None, true);
            return Some(token.end - last.len());
        }
        if !tail.is_empty() {
            if digits.len() >= LONG && is_digits(digits) || !is_unit(tail) {
                return None;
            }
            self.emit(token.clone(), Meaning::Code(&self.text[token.clone()]), None, false);
        }
        let (meaning, or) = if let Some(power) = scale(&mut c, false) {
            (Meaning::Number(number.scaled(power)), None)
        } else if c.eat(&["%", " %", " percent"]).is_some() {
            (Meaning::Number(number), Some(Meaning::Number(number.scaled(-2))))
        } else if names_cents(start) {
            (Meaning::Cents(number), None)
        } else if names_money(start, c) {
            (Meaning::Amount(number), None)
        } else {
            (Meaning::Number(number), None)
        };
        // `5xx` is a class of status codes.
        self.emit(token.start..c.at, meaning, or, !tail.eq_ignore_ascii_case("xx"));
        Some(token.end.max(c.at))
    }

    /// Whether `first-last` is `3-4` or `10-15min`, and not a serial number.
    fn is_range(&self, start: Cursor, first: &str, last: &str) -> bool {
        let mut c = Cursor { text: last, at: 0 };
        let second = c.digits();
        c.attempt(|c| c.eat(&["."]).filter(|_| !c.digits().is_empty()));
        let padded =
            |digits: &str| digits.len() > 1 && digits.starts_with('0') && is_digits(digits);
        let rises = (first.len(), first) < (second.len(), second) && second.len() < LONG;
        !second.is_empty()
            && (c.rest().is_empty() || is_unit(c.rest()))
            && !padded(first)
            && !padded(second)
            && (rises || first.len() + second.len() < LONG)
            && Cue::before(start) < Cue::Label
    }
}
