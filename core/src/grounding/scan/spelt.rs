//! Numbers spelt as English words.

use std::ops::Range;

use super::cursor::Cursor;
use super::money::amount;
use super::{Depth, Scanner};
use crate::grounding::decimal::Decimal;
use crate::grounding::meaning::Meaning;
use crate::rules::numeral::Currency;
use crate::rules::word_lists::{Words, listed};

#[rustfmt::skip]
static NUMBERS: Words<u64> = Words::new(&[
    (0, "zero"), (1, "one"), (2, "two"), (3, "three"), (4, "four"), (5, "five"), (6, "six"),
    (7, "seven"), (8, "eight"), (9, "nine"), (10, "ten"), (11, "eleven"), (12, "twelve"),
    (13, "thirteen"), (14, "fourteen"), (15, "fifteen"), (16, "sixteen"), (17, "seventeen"),
    (18, "eighteen"), (19, "nineteen"), (20, "twenty"), (30, "thirty"), (40, "forty"),
    (50, "fifty"), (60, "sixty"), (70, "seventy"), (80, "eighty"), (90, "ninety"),
    (100, "hundred"), (1000, "thousand"), (100_000, "lakh"), (1_000_000, "million"),
    (10_000_000, "crore"), (1_000_000_000, "billion"),
]);

/// A cheap test for the texts that are worth reading word by word.
pub(super) fn may_hold_an_amount(text: &str) -> bool {
    // Few other words end as a number's does.
    let may_end_one = |three: &[u8]| {
        matches!(three[2], b' ' | b'-' | b'*')
            && matches!(
                &[three[0] | 0x20, three[1] | 0x20],
                b"ro"
                    | b"ne"
                    | b"wo"
                    | b"ee"
                    | b"ur"
                    | b"ve"
                    | b"ix"
                    | b"en"
                    | b"ht"
                    | b"ty"
                    | b"ed"
                    | b"nd"
                    | b"kh"
                    | b"on"
                    | b"re"
            )
    };
    let ends = text.as_bytes().windows(3).zip(2..).filter(|(three, _)| may_end_one(three));
    ends.map(|(_, at)| Cursor { text, at }).any(|end| {
        NUMBERS.get(end.previous_word().1).is_some()
            && (currency_after(end).is_some() || { end }.eat(&[" only"]).is_some())
    })
}

/// A sign is no currency here: "one $HOME" is no amount.
fn currency_after(end: Cursor) -> Option<(Currency, usize)> {
    Currency::after(end.rest()).filter(|&(_, len)| end.rest()[..len].ends_with(char::is_alphabetic))
}

/// As on a cheque: "Rupees Five Hundred Only".
fn currency_before(start: Cursor, mut end: Cursor) -> Option<(Currency, usize)> {
    end.eat(&[" only"])?;
    currency_after(start.previous_word().0).map(|(currency, _)| (currency, 0))
}

/// Takes the words of one number. Each word must fit the ones before, so "two three" is not five.
fn cardinal(c: &mut Cursor) -> Option<u64> {
    let (mut total, mut group, mut last_scale) = (0, 0, u64::MAX);
    let mut ahead = *c;
    let start = c.at;
    while let Some(&next) = NUMBERS.get(ahead.letters()).filter(|_| ahead.ends_word()) {
        let room = match group % 100 {
            0 => 100,
            tens if tens >= 20 && tens % 10 == 0 => 10,
            _ => 0,
        };
        match next {
            0 if c.at > start => break,
            100 if group < 100 => group = group.max(1) * 100,
            1000.. if next < last_scale => {
                (total, group, last_scale) = (total + group.max(1) * next, 0, next);
            }
            _ if next < room => group += next,
            _ => break,
        }
        *c = ahead;
        let gap = if next >= 100 { ahead.eat(&[" and "]) } else { None };
        if next == 0 || gap.or_else(|| ahead.eat(&[" ", "-"])).is_none() {
            break;
        }
    }
    (c.at > start).then_some(total + group)
}

impl Scanner<'_, '_> {
    /// "One moment" states nothing, so a spelt number is checked only if it is money.
    pub(super) fn spelt(&mut self, token: Range<usize>) -> Option<usize> {
        let word = &self.text[token.clone()];
        if self.depth == Depth::Marked
            || !word.bytes().all(|b| b.is_ascii_alphabetic() || b == b'-')
        {
            return None;
        }
        let mut c = self.at(token.start);
        if listed!("both twice double", word) {
            self.emit(token.clone(), Meaning::Number(Decimal::new(2, 0)), None, false);
            return Some(token.end);
        }
        let whole = u128::from(cardinal(&mut c)?);
        let currency = currency_after(c).or_else(|| currency_before(self.at(token.start), c));
        let Some((currency, len)) = currency else {
            self.emit(token.start..c.at, Meaning::Number(Decimal::new(whole, 0)), None, false);
            return Some(c.at.max(token.end));
        };
        c.at += len;
        let cents = c.attempt(|c| {
            c.eat(&[" and "])?;
            cardinal(c).filter(|_| c.eat(&[" cents", " cent"]).is_some())
        });
        let number = Decimal::new(whole * 100 + u128::from(cents.unwrap_or(0)), -2);
        self.emit(token.start..c.at, amount(currency, number), None, true);
        Some(c.at.max(token.end))
    }
}
