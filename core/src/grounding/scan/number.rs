//! Numbers written in digits, with their units.

use std::ops::Range;

use super::Scanner;
use super::cursor::{Cursor, is_digits};
use super::date::ORDINALS;
use super::identifier::{Cue, is_pronounceable};
use super::money::{amount, names_cents, names_money};
use super::unit::{duration, is_hedged, significant, unit};
use super::vocabulary::{ABBREVIATIONS, FOREIGN_ORDINALS, UNITS};
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::Meaning;
use crate::grounding::measure::{Measure, Unit};
use crate::rules::characters::is_in;
use crate::rules::numeral::{Currency, Doubt, Numeral};
use crate::rules::word_lists::listed;

const PER_CENT: [&str; 14] = [
    "%",
    " %",
    "٪",
    " ٪",
    " percent",
    " per cento",
    " per cent",
    " per-cent",
    " pct",
    " prozent",
    " procent",
    " pour cent",
    " por ciento",
    " por cento",
];
/// A run of this many digits, with no separator or currency, is taken for an identifier.
pub(super) const LONG: usize = 7;

/// Its likeliest value and any other reading, each as the `kind` of value that it is.
fn readings<'a>(
    numeral: &Numeral<'a>,
    number: Decimal,
    kind: impl Fn(Decimal) -> Meaning<'a>,
) -> (Meaning<'a>, Option<Meaning<'a>>) {
    let other = numeral.doubt.map(|doubt| match doubt {
        Doubt::Mark(other) | Doubt::Multiplier(other) => {
            kind(number.scaled(other - numeral.exponent))
        }
        Doubt::Several => Meaning::Several(numeral.figure),
    });
    (kind(number), other)
}

/// Whether `tail`, which is glued to a number, is a unit or the rest of a phrase: `ms`, `h30m`,
/// `-year-old`, `.Then`.
fn is_unit(tail: &str) -> bool {
    if let Some(words) = tail.strip_prefix(['-', '.']) {
        return words.split('-').all(|word| {
            let mut letters = word.chars();
            let plain =
                letters.next().is_some_and(char::is_alphabetic) && letters.all(char::is_lowercase);
            plain || listed!(UNITS, word) || word.len() <= 2 && is_digits(word)
        }) && words.starts_with(char::is_alphabetic);
    }
    // A size: `10x12`, `24x7`.
    if tail.starts_with('x') && tail[1..].split('x').all(|n| n.len() <= 4 && is_digits(n)) {
        return true;
    }
    if let Some((unit, noun)) = tail.split_once('-')
        && listed!(UNITS, unit)
        && noun.chars().all(char::is_alphabetic)
    {
        return true;
    }
    // `5min30`, `1m80`.
    let stem = tail.trim_end_matches(|c: char| c.is_ascii_digit());
    if ["h", "min", "m"].contains(&stem) && tail.len() == stem.len() + 2 {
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
        && units.all(|unit| unit.is_empty() || listed!(UNITS, unit))
}

/// Whether another figure comes just before `start`, and one just after `end`.
fn is_in_a_row(start: Cursor, end: Cursor) -> bool {
    let is_gap = |byte: &u8| is_in(" ,;:/|\t\n", char::from(*byte));
    matches!(start.before().as_bytes(), [.., b'0'..=b'9', gap] if is_gap(gap))
        && matches!(end.bytes(), [gap, b'0'..=b'9', ..] if is_gap(gap))
}

impl Scanner<'_, '_> {
    /// Reads `token` as one or more numbers, unless it is an identifier.
    pub(super) fn numeric(&mut self, token: Range<usize>) -> Option<usize> {
        let text = &self.text[token.clone()];
        let (front, digits) = text.split_at(text.bytes().take(8).position(|b| b.is_ascii_digit())?);
        let start = token.start + front.len();
        let is_short = front.strip_suffix('.').is_some_and(|word| listed!(ABBREVIATIONS, word));
        let is_figure = || digits.bytes().all(|b| b.is_ascii_digit() || b == b'.');
        let may_be_money = || Currency::before(front).is_some_and(|(_, at)| at == 0) && is_figure();
        if !front.is_empty() && !is_short && !may_be_money() {
            return None;
        }
        let free = self.value_end.min(self.done);
        let mut numeral = Numeral::read(self.text, free, start);
        if let Some(currency) = numeral.currency {
            return self.amount(&numeral, currency);
        }
        // In `3 100-200` and `1,2b7f` the second figure starts a token of its own.
        let figure_end = self.at(numeral.core.start + numeral.figure.len());
        if numeral.doubt == Some(Doubt::Several)
            && !figure_end.ends_token()
            && unit(&mut { figure_end }).is_none()
        {
            numeral = Numeral::read(&self.text[..token.end], free, start);
        }
        let token = start..token.end;
        if self.numbers_a_list(token.clone()) {
            return Some(token.end);
        }
        if self.at(token.start).rest().starts_with("24/7") && self.at(token.end + 2).ends_word() {
            return Some(token.end + 2);
        }
        self.number(token, &numeral)
    }

    fn amount(&mut self, numeral: &Numeral, currency: Currency) -> Option<usize> {
        let number = Decimal::from_digits(numeral.digits(), numeral.exponent)?;
        let (meaning, or) = readings(numeral, number, |number| amount(currency, number));
        let measure = Measure { unit: None, digits: self.rounding_of_money(numeral) };
        self.emit_measured(numeral.span.clone(), meaning, or, true, measure);
        Some(numeral.span.end)
    }

    /// `$17` is not $16.63, though "about $17" is, and `$1.2M` may be $1,234,567.
    fn rounding_of_money(&self, numeral: &Numeral) -> Option<usize> {
        let hedged = is_hedged(self.at(numeral.span.start));
        let digits = significant(numeral, hedged);
        let is_multiplied = numeral.figure.len() < numeral.core.len();
        (hedged || is_multiplied && digits > 1).then_some(digits)
    }

    /// `1.`, `2)` or `3.1.` at the start of a line, with an item after it.
    fn numbers_a_list(&self, token: Range<usize>) -> bool {
        let mut before = self.text[..token.start].bytes().rev().take(16);
        let mut after = self.at(token.end);
        after.eat(&[". ", ") ", ".**", ".\t"]).is_some()
            && before.find(|b| !b" \t*#>-(".contains(b)).is_none_or(|b| b == b'\n')
            && self.text[token].split('.').all(|part| part.len() <= 2 && is_digits(part))
            && !after.rest().starts_with(['*', '/', '+', '-']) | after.rest().starts_with("**")
    }

    fn number(&mut self, token: Range<usize>, numeral: &Numeral) -> Option<usize> {
        let start = self.at(token.start);
        let c = self.at(numeral.core.start + numeral.figure.len());
        let number = Decimal::from_digits(numeral.digits(), numeral.exponent)?;
        let is_multiplied = c.at < numeral.core.end;
        let digits = &self.text[token.start..c.at];
        let tail = self.text.get(c.at..token.end).unwrap_or_default();
        if tail.is_empty() {
            if is_digits(digits) && !is_multiplied && self.digit_code(token.clone(), number) {
                return Some(token.end);
            }
            return Some(token.end.max(self.quantity(start, numeral, number, true)));
        }
        let ending = tail.split('-').next().unwrap_or(tail);
        let is_foreign = digits.len() <= 2
            && !tail.contains(char::is_uppercase)
            && listed!(FOREIGN_ORDINALS, ending);
        if is_foreign || ORDINALS.iter().any(|suffix| suffix.eq_ignore_ascii_case(ending)) {
            let day = Meaning::Ordinal(number.to_u16().unwrap_or(0));
            self.emit(token.clone(), day, None, false);
            return Some(token.end);
        }
        if let Some(last) = tail.strip_prefix('-').filter(|last| self.is_range(start, digits, last))
        {
            self.emit(token.start..c.at, Meaning::Number(number), None, true);
            return Some(token.end - last.len());
        }
        let is_known = is_multiplied && numeral.core.end == token.end || is_unit(tail);
        if digits.len() >= LONG && is_digits(digits) || !is_known {
            return None;
        }
        self.emit(token.clone(), Meaning::Code(&self.text[token.clone()]), None, false);
        // `5xx` is a class of status codes.
        let end = self.quantity(start, numeral, number, !tail.eq_ignore_ascii_case("xx"));
        Some(token.end.max(end))
    }

    /// Emits a number that has no currency, as the words around it make it out, and gives its end.
    fn quantity(
        &mut self,
        start: Cursor,
        numeral: &Numeral,
        number: Decimal,
        stated: bool,
    ) -> usize {
        let (mut meaning, mut or) = readings(numeral, number, Meaning::Number);
        let mut c = self.at(numeral.core.end);
        if matches!(numeral.doubt, Some(Doubt::Multiplier(_))) {
            c.at = numeral.core.start + numeral.figure.len();
        }
        let is_in_a_row = is_in_a_row(start, c);
        let digits = Some(significant(numeral, !is_in_a_row && is_hedged(start)));
        let mut measure = Measure { unit: None, digits };
        let mut ahead = c;
        if is_in_a_row {
            // No word is near enough to bear on it.
        } else if c.eat(&PER_CENT).is_some() {
            measure.unit = Some(Unit::PERCENT);
            or = Some(Meaning::Number(number.scaled(-2)));
        } else if let Some(of) = unit(&mut ahead) {
            measure.unit = Some(of);
            or = or.filter(|_| !matches!(numeral.doubt, Some(Doubt::Multiplier(_))));
            if let Some((total, of)) = duration(&mut ahead, number, of) {
                (c, meaning) = (ahead, Meaning::Number(total));
                or = Some(Meaning::Several(&self.text[start.at..c.at]));
                measure =
                    Measure { unit: Some(of), digits: usize::try_from(total.magnitude()).ok() };
            } else if self.text[c.at..ahead.at].trim() == "h" {
                // `15h` is also three in the afternoon.
                or = or.or(number
                    .to_u16()
                    .filter(|&hour| hour < 24)
                    .map(|hour| Meaning::Time(hour * 60)));
            }
        } else if names_cents(start) {
            (meaning, or) = readings(numeral, number, Meaning::Cents);
            measure.digits = None;
        } else if names_money(start, c) {
            (meaning, or) = readings(numeral, number, Meaning::Amount);
            measure.digits = self.rounding_of_money(numeral);
        }
        self.emit_measured(start.at..c.at, meaning, or, stated, measure);
        c.at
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
