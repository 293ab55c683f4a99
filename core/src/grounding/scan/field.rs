//! Reads a scalar in the light of its field's name.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::cursor::{is_digits, is_word};
use super::vocabulary::{ID_FIELDS, MONEY_FIELDS, STATUSES};
use super::{Depth, Visit};
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::{Meaning, Mention};
use crate::grounding::measure::{Measure, Unit};
use crate::model::Value;
use crate::model::value::{Format, Step};
use crate::rules::numeral::Currency;
use crate::rules::word_lists::listed;

/// A field's name, read once for all the values beneath it.
#[derive(Default)]
pub struct Name<'a> {
    text: &'a str,
    role: OnceCell<Role>,
    unit: OnceCell<Option<Unit>>,
}

impl<'a> Name<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    fn role(&self) -> Role {
        *self.role.get_or_init(|| Role::of(self.text))
    }

    fn unit(&self) -> Option<Unit> {
        *self.unit.get_or_init(|| unit_of(self.text))
    }
}

/// The names of a value's leaves. Those of inner objects may come between the items of one list.
#[derive(Default)]
pub struct Names<'a> {
    latest: Name<'a>,
    /// By address, since to hash a name is to read it.
    long: HashMap<*const str, Name<'a>>,
}

impl<'a> Names<'a> {
    pub fn of(&mut self, text: &'a str) -> &Name<'a> {
        const SHORT_BYTES: usize = 32;
        if text.len() > SHORT_BYTES {
            return self.long.entry(text).or_insert_with(|| Name::of(text));
        }
        if self.latest.text != text {
            self.latest = Name::of(text);
        }
        &self.latest
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    Money,
    Cents,
    Id,
}

impl Role {
    /// The last word of a name says what it holds: `price_id` is no price.
    fn of(name: &str) -> Self {
        let (rest, last) = last_word(name);
        let singular = last.strip_suffix('s').unwrap_or(last);
        let earlier = last_word(rest).1;
        match () {
            () if last.is_empty() => Self::Plain,
            () if listed!("cents pence", last) => Self::Cents,
            () if listed!("code", singular) && listed!(STATUSES, earlier) => Self::Plain,
            () if listed!(ID_FIELDS, singular) => Self::Id,
            () if listed!("number no", singular) && !rest.is_empty() => Self::Id,
            () if listed!(MONEY_FIELDS, singular) || Currency::of_code(last).is_some() => {
                Self::Money
            }
            () if listed!("amount price balance", earlier) => Self::Money,
            () => Self::Plain,
        }
    }

    fn number(self, written: &str, number: Decimal) -> Meaning<'_> {
        match self {
            Self::Id if is_digits(written) => Meaning::Code(written),
            _ => self.quantity(number),
        }
    }

    fn quantity(self, number: Decimal) -> Meaning<'static> {
        match self {
            Self::Money => Meaning::Amount(number),
            Self::Cents => Meaning::Cents(number),
            Self::Plain | Self::Id => Meaning::Number(number),
        }
    }
}

/// The unit that a name ends in. `bytes_per_sec`, `errors_30s` and `last_7_days` are not in it.
/// Per cent may stand anywhere, as in `pct_used`.
fn unit_of(name: &str) -> Option<Unit> {
    let (rest, last) = last_word(name);
    let words = std::iter::successors(Some((rest, last)), |(rest, _)| Some(last_word(rest)));
    let mut words = words.map(|(_, word)| word).take_while(|word| !word.is_empty()).take(8);
    if name.contains('%') || words.any(|word| listed!("percent percentage pct perc", word)) {
        return Some(Unit::PERCENT);
    }
    let unit = Unit::of_field(last).filter(|_| name.ends_with(last))?;
    let earlier = rest.trim_end_matches(['_', '-', '.']).rsplit(['_', '-', '.']).next();
    let previous = last_word(rest).1;
    let is_other = earlier.is_some_and(is_digits)
        || listed!("per last", previous)
        || Unit::of_field(previous).is_some();
    (!is_other).then_some(unit)
}

/// Whether a field is named like an identifier, and holds nothing but one.
pub(crate) fn is_id(name: &Name, value: &Value) -> bool {
    let is_token = |text: &str| text.chars().all(|c| is_word(c) || "#-_".contains(c));
    name.role() == Role::Id && value.scalar_text().is_some_and(is_token)
}

/// Splits `total_cents` or `totalCents` before its last word.
fn last_word(name: &str) -> (&str, &str) {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let rest = name.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let capital = |c: char| c.is_ascii_uppercase();
    let rest = if rest.len() == name.len() {
        rest.trim_end_matches(capital)
    } else {
        rest.strip_suffix(capital).unwrap_or(rest)
    };
    name.split_at(rest.len())
}

/// Visits each scalar of `value` with its nearest key.
pub(crate) fn leaves(value: &Value, mut visit: impl FnMut(&Name, &Value)) {
    let mut names = Names::default();
    value.leaves(&mut |steps, leaf| visit(names.of(Step::nearest_key(steps)), leaf));
}

pub(crate) fn scalar(name: &Name, value: &Value, depth: Depth, visit: Visit<'_>) {
    /// How often JSON may be wrapped in a string. Each layer is one more pass over the text.
    const LAYERS: usize = 3;
    unpack(name, value, LAYERS, depth, visit);
}

fn unpack(name: &Name, value: &Value, layers: usize, depth: Depth, visit: Visit<'_>) {
    match value {
        Value::String(text) => match (layers > 0).then(|| json_in(text)).flatten() {
            Some(inner) => unpack(name, &inner, layers - 1, depth, visit),
            None => string(name, text, depth, visit),
        },
        Value::Array(items) => {
            items.iter().for_each(|item| unpack(name, item, layers, depth, visit));
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                super::text(key, depth, &mut |key| visit(Mention { stated: false, ..key }));
                unpack(&Name::of(key), value, layers, depth, visit);
            }
        }
        Value::Number(number) => {
            let written = number.as_str();
            let meaning = Decimal::from_json(written)
                .map_or(Meaning::Code(written), |number| name.role().number(written, number));
            let is_plain = matches!(meaning, Meaning::Number(_));
            let digits =
                written.trim_start_matches(['-', '0', '.']).matches(char::is_numeric).count();
            let measure = Measure {
                unit: name.unit().filter(|_| is_plain),
                digits: (is_plain && !written.contains(['e', 'E'])).then_some(digits),
            };
            visit(Mention { measure, ..Mention::new(written, meaning) });
        }
        _ => {}
    }
}

fn string(name: &Name, text: &str, depth: Depth, visit: Visit<'_>) {
    const LONGEST_TOKEN: usize = 128;
    let written = text.trim();
    if written.len() > LONGEST_TOKEN || written.contains(' ') {
        return super::text(text, depth, visit);
    }
    let role = name.role();
    let code = written.trim_start_matches('#');
    let whole = Mention { stated: false, ..Mention::new(written, Meaning::Code(code)) };
    let is_token = !code.is_empty() && code.chars().all(|c| is_word(c) || "-_".contains(c));
    if is_token && role == Role::Id && code.contains(|c: char| c.is_ascii_digit() || c == '_') {
        return visit(Mention { stated: true, ..whole });
    }
    let mut stated = false;
    super::text(text, depth, &mut |mut mention| {
        let number = match (mention.meaning, mention.or) {
            (Meaning::Number(number), _) | (Meaning::Code(_), Some(Meaning::Number(number))) => {
                Some(number)
            }
            _ => None,
        };
        let is_figure = mention.written == written.trim_start_matches('-')
            && written.ends_with(char::is_numeric);
        match (number.filter(|_| is_figure), role) {
            (Some(number), Role::Money | Role::Cents) => {
                let other = match (mention.meaning, mention.or) {
                    (Meaning::Number(_), Some(Meaning::Number(other))) => {
                        Some(role.quantity(other))
                    }
                    _ => None,
                };
                mention =
                    Mention { or: other, ..Mention::new(mention.written, role.quantity(number)) };
            }
            (Some(_), Role::Plain) => mention.measure.unit = name.unit(),
            _ => {}
        }
        stated |= mention.stated;
        visit(mention);
    });
    if is_token && !stated {
        let is_code = code.len() > 4 && code.bytes().all(|b| b.is_ascii_uppercase());
        visit(Mention { stated: role == Role::Id && is_code, ..whole });
    }
}

/// The list or object that `text` is, if it is one.
pub(crate) fn json_in(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| Value::read(text, Format::Json).ok())?
}
