//! The signs, codes and words that make a number money.

use super::words::{first_word, is_space, last_word, past_gap};
use crate::rules::characters::{is_alphabetic, is_currency, is_digit, narrow};
use crate::rules::word_lists::listed;

/// What a currency says of the figure beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Currency {
    /// Its users write `1,845.50`.
    Point,
    /// Some of its users write `1.845,50` or `1 845,50`.
    Either,
    /// Hundredths of some currency.
    Cents,
}

/// These leave out the codes that are also words, such as `ALL` and `TRY`.
const POINT_CODES: &str = "usd gbp jpy cny rmb inr aud nzd mxn krw sgd hkd aed ils thb ngn";
const EITHER_CODES: &str = "eur cad chf sek nok dkk pln czk huf brl zar idr";

/// All that may touch the front of a figure. `CAD123` is as likely a reference.
const TOUCHING: &str = "usd eur gbp inr chf jpy";

impl Currency {
    #[inline]
    pub(crate) fn of_code(code: &str) -> Option<Self> {
        match code.len() {
            3 if listed!(POINT_CODES, code) => Some(Self::Point),
            3 if listed!(EITHER_CODES, code) => Some(Self::Either),
            _ => None,
        }
    }

    #[inline]
    fn of_sign(sign: char) -> Option<Self> {
        match narrow(sign) {
            '¢' => Some(Self::Cents),
            '$' | '£' | '¥' | '￥' | '₹' | '₩' | '円' | '元' | '원' => Some(Self::Point),
            other => (!other.is_ascii() && is_currency(other)).then_some(Self::Either),
        }
    }

    /// Case counts, since `RS256` is no price.
    fn of_abbreviation(word: &str) -> Option<Self> {
        match word {
            "Rs" => Some(Self::Point),
            "Rp" | "kr" | "Kr" | "zł" | "Kč" | "руб" | "грн" => Some(Self::Either),
            _ => None,
        }
    }

    fn of_name(word: &str) -> Option<Self> {
        match word.strip_suffix(['s', 'S']).unwrap_or(word) {
            name if listed!("dollar buck pound yen yuan rupee", name) => Some(Self::Point),
            name if listed!("euro franc peso", name) => Some(Self::Either),
            name if listed!("cent pence", name) => Some(Self::Cents),
            _ => None,
        }
    }

    /// The currency that follows a figure at the start of `rest`, and where it ends.
    pub(crate) fn after(rest: &str) -> Option<(Self, usize)> {
        let next = past_gap(rest);
        let next = next.strip_prefix("US ").unwrap_or(next);
        let sign = next.chars().next()?;
        let (currency, len) = match Self::of_sign(sign) {
            // In `5 $6` the sign is the next figure's.
            Some(_) if next[sign.len_utf8()..].starts_with(is_digit) => return None,
            Some(currency) => (currency, sign.len_utf8()),
            None if !is_alphabetic(sign) => return None,
            None => {
                let word = Some(first_word(next)).filter(|word| word.len() > 1)?;
                let named = Self::of_code(word).or_else(|| Self::of_abbreviation(word));
                (named.or_else(|| Self::of_name(word))?, word.len())
            }
        };
        Some((currency, rest.len() - next.len() + len))
    }

    /// The currency that precedes a figure at the end of `before`, and where it starts.
    pub(crate) fn before(before: &str) -> Option<(Self, usize)> {
        let rest = before.strip_suffix("**").unwrap_or(before);
        let rest = rest.strip_suffix(is_space).unwrap_or(rest);
        let (at, sign) = rest.char_indices().next_back()?;
        if let Some(currency) = Self::of_sign(sign) {
            return Some(match last_word(&rest[..at]) {
                "R" => (Self::Either, at - 1),
                land @ ("US" | "A" | "AU" | "C" | "CA" | "HK" | "NZ" | "S") => {
                    (currency, at - land.len())
                }
                _ => (currency, at),
            });
        }
        if sign != '.' && !is_alphabetic(sign) {
            return None;
        }
        let undotted = rest.strip_suffix('.').unwrap_or(rest);
        let word = last_word(undotted);
        // By length, since to compare the texts is to read all that came before.
        let may_be_a_code =
            undotted.len() == rest.len() && (rest.len() < before.len() || listed!(TOUCHING, word));
        let code = Self::of_code(word).filter(|_| may_be_a_code);
        Some((code.or_else(|| Self::of_abbreviation(word))?, undotted.len() - word.len()))
    }
}
