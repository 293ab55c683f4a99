//! What marks a number as money.

use super::cursor::{Cursor, is_digits, is_word};
use super::vocabulary::{AFTER_AN_AMOUNT, MONEY_LINKS, MONEY_WORDS, UNITS};
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::Meaning;
use crate::rules::numeral::Currency;
use crate::rules::word_lists::listed;

pub(super) fn amount(currency: Currency, number: Decimal) -> Meaning<'static> {
    if currency == Currency::Cents { Meaning::Cents(number) } else { Meaning::Amount(number) }
}

/// Whether the number follows a key such as `"total_cents": ` in a log line or a piece of JSON.
pub(super) fn names_cents(number: Cursor) -> bool {
    let unsigned = number.before().strip_suffix('-').map_or(number.at, str::len);
    let (key, word) = Cursor { at: unsigned, ..number }.previous_word();
    let assigned = || number.text[key.at..unsigned].contains([':', '=']);
    (word.eq_ignore_ascii_case("cents") || word.ends_with("Cents")) && assigned()
}

/// Whether the words around a number without a currency make it money.
pub(super) fn names_money(start: Cursor, end: Cursor) -> bool {
    let figure = &start.text[start.at..end.at];
    let has_cents =
        matches!(figure.as_bytes(), [.., b'.' | b',', tenths, _] if !b".,".contains(tenths));
    // "Payment #2" and "Payment 2:" count payments.
    if start.before().ends_with('#') || end.rest().starts_with(':') || !end.ends_token() {
        return false;
    }
    let (after, next) = next_word(end);
    if has_cents && !listed!(UNITS, next) {
        let is_money = |word| listed!(MONEY_WORDS, word) || listed!("total subtotal sum", word);
        return is_money(next) || words_before(start).any(is_money);
    }
    let precedes_money = listed!("refund credit fee charge owed", next) && figure != "1";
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
        if listed!(MONEY_WORDS, word) || Currency::of_code(word).is_some() {
            return true;
        }
        // Without its article, "customer 42" names one.
        let is_payee = listed!("customer client user", word)
            && words.next_if(|article| listed!("the this each", article)).is_some();
        if !is_payee && !listed!(MONEY_LINKS, word) {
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
    if listed!("or to", next) && rises {
        next = next_word(after).1;
    }
    next.is_empty() || listed!(AFTER_AN_AMOUNT, next)
}
