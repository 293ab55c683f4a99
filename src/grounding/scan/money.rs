//! What marks a number as money.

use super::cursor::{Cursor, is_digits, is_word, listed};
use super::vocabulary::{
    AFTER_AN_AMOUNT, CURRENCY_CODES, CURRENCY_WORDS, MONEY_LINKS, MONEY_WORDS, UNITS,
};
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

/// Whether the words around a number without a currency make it money.
pub(super) fn names_money(start: Cursor, end: Cursor) -> bool {
    let figure = &start.text[start.at..end.at];
    let has_cents = figure.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 2);
    // "Payment #2" and "Payment 2:" count payments.
    if start.before().ends_with('#') || end.rest().starts_with(':') || !end.ends_token() {
        return false;
    }
    let (after, next) = next_word(end);
    if has_cents && !listed(UNITS, next) {
        let is_money = |word| listed(MONEY_WORDS, word) || listed("total subtotal sum", word);
        return is_money(next) || words_before(start).any(is_money);
    }
    let precedes_money = listed("refund credit fee charge owed", next) && figure != "1";
    precedes_money && ends_phrase(figure, after) || follows_money(start) && ends_phrase(figure, end)
}

/// The nearest few words of the same clause, last first.
fn words_before(number: Cursor<'_>) -> impl Iterator<Item = &str> {
    let unsigned = number.before().strip_suffix('-').map_or(number.at, str::len);
    let first = Cursor { at: unsigned, ..number }.previous_word();
    std::iter::successors(Some(first), |(at, _)| Some(at.previous_word()))
        .map(|(_, word)| word)
        .take_while(|word| !word.is_empty())
        .take(6)
}

/// "Refund", "credit owed:", "the balance is now", "pay the customer".
fn follows_money(number: Cursor) -> bool {
    let mut words = words_before(number).peekable();
    while let Some(word) = words.next() {
        if listed(MONEY_WORDS, word) || listed(CURRENCY_CODES, word) {
            return true;
        }
        // Without its article, "customer 42" names one.
        let is_payee = listed("customer client user", word)
            && words.next_if(|article| listed("the this each", article)).is_some();
        if !is_payee && !listed(MONEY_LINKS, word) {
            break;
        }
    }
    false
}

fn next_word(mut c: Cursor<'_>) -> (Cursor<'_>, &str) {
    c.eat(&["**"]);
    c.eat(&[" "]);
    let word = c.take(is_word);
    (c, word)
}

/// In "refund 2 tickets" and "refund 2 or 3 tickets" the number counts something else.
fn ends_phrase(figure: &str, end: Cursor) -> bool {
    let (after, mut next) = next_word(end);
    let (after, other) = next_word(after);
    let rises = is_digits(other) && (figure.len(), figure) < (other.len(), other);
    if listed("or to", next) && rises {
        next = next_word(after).1;
    }
    next.is_empty() || listed(AFTER_AN_AMOUNT, next)
}
