//! What marks a number as money.

use super::cursor::{Cursor, is_word, listed};
use super::vocabulary::{CURRENCY_CODES, CURRENCY_WORDS};
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::Meaning;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Currency {
    /// Always written with a decimal point.
    Dollar,
    Other,
    Cents,
}

impl Currency {
    fn of_symbol(symbol: char) -> Option<Self> {
        match symbol {
            '$' => Some(Self::Dollar),
            '¢' => Some(Self::Cents),
            '£' | '¥' | '\u{20a0}'..='\u{20c0}' | '￥' | '円' | '元' => Some(Self::Other),
            _ => None,
        }
    }

    fn of_code(code: &str) -> Option<Self> {
        let known = code.len() == 3 && listed(CURRENCY_CODES, code);
        known.then(|| if code.eq_ignore_ascii_case("usd") { Self::Dollar } else { Self::Other })
    }

    pub(super) fn amount(self, number: Decimal) -> Meaning<'static> {
        if self == Self::Cents { Meaning::Cents(number) } else { Meaning::Amount(number) }
    }
}

/// The currency that follows a number, and where it ends.
pub(super) fn currency_after(mut c: Cursor) -> Option<(Currency, usize)> {
    c.eat(&["**"]);
    c.eat(&[" US ", " ", "-"]);
    let symbol = c.rest().chars().next()?;
    let (currency, owned_by_next) = if let Some(currency) = Currency::of_symbol(symbol) {
        c.at += symbol.len_utf8();
        (currency, c.rest().starts_with(|c: char| c.is_ascii_digit()))
    } else {
        let word = c.letters();
        let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
        let currency = match () {
            () if word.len() < 3 || !c.ends_word() => return None,
            () if listed("dollar buck", singular) => Currency::Dollar,
            () if listed("cent pence", singular) => Currency::Cents,
            () if listed(CURRENCY_WORDS, singular) => Currency::Other,
            () => Currency::of_code(word)?,
        };
        (currency, false)
    };
    (!owned_by_next).then_some((currency, c.at))
}

/// The currency that ends `before`, and where it starts.
pub(super) fn currency_before(before: &str) -> Option<(Currency, usize)> {
    let before =
        [".", "**", "-", "−", " "].iter().fold(before, |b, s| b.strip_suffix(s).unwrap_or(b));
    let (at, symbol) = before.char_indices().next_back()?;
    if let Some(currency) = Currency::of_symbol(symbol) {
        return Some((currency, at));
    }
    let (code, rest) =
        before.split_at_checked(before.len().checked_sub(3)?).map(|(a, b)| (b, a))?;
    Currency::of_code(code).filter(|_| !rest.ends_with(is_word)).map(|found| (found, rest.len()))
}

/// Whether the number follows a key such as `"total_cents": ` in a log line or a piece of JSON.
pub(super) fn names_cents(number: Cursor) -> bool {
    let unsigned = number.before().strip_suffix('-').map_or(number.at, str::len);
    let (key, word) = Cursor { at: unsigned, ..number }.previous_word();
    let assigned = number.text[key.at..unsigned].contains([':', '=']);
    assigned && (word.eq_ignore_ascii_case("cents") || word.ends_with("Cents"))
}

/// Whether the number follows "a refund of" or "the balance is".
pub(super) fn names_money(number: Cursor) -> bool {
    let (link, word) = number.previous_word();
    listed("of is was", word)
        && listed("refund credit balance price fare fee charge payment", link.previous_word().1)
}

/// In "a refund of 2 tickets" the number counts something else.
pub(super) fn ends_phrase(mut c: Cursor) -> bool {
    c.eat(&[" "]);
    c.ends_token() || listed("to for on was is has will", c.letters())
}
