//! The one reader of numbers in prose, for the gate and for grounding.
//!
//! It knows no locale, so it says when a spelling can be read in two ways. The gate then takes
//! neither, and grounding accepts both.

mod currency;
mod figure;
mod multiplier;
pub(crate) mod words;

use std::ops::Range;

pub(crate) use currency::Currency;
use figure::{Figure, Mark};
use words::{first_word, past_gap};

use super::characters::{digit, is_currency, is_digit, is_in, narrow, separates};
use crate::model::limits::NUMBER_DIGITS;
use crate::model::value::Scientific;
use crate::rules::word_lists::listed;

/// Measures that are often given with a fraction, and to three places too.
const MEASURES: &str = "kg g t l km m kwh liter litre litres btc eth";

/// A number as it is written, with all that belongs to it.
pub(crate) struct Numeral<'a> {
    /// The digits and their marks.
    pub figure: &'a str,
    /// Where the figure and its multiplier lie.
    pub core: Range<usize>,
    /// The same with its currency.
    pub span: Range<usize>,
    /// Where its sign is, and whether that is a minus.
    pub sign: Option<(usize, bool)>,
    pub currency: Option<Currency>,
    /// The likeliest value is the figure's digits times ten to this power.
    pub exponent: i32,
    pub doubt: Option<Doubt>,
}

/// Another plausible reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// The mark may be of the other sort, which gives this exponent: `1.500`.
    Mark(i32),
    /// What follows may be a multiplier, which gives this exponent: `5m`.
    Multiplier(i32),
    /// It may be several numbers: `1,2` or `101 102`.
    Several,
}

impl<'a> Numeral<'a> {
    /// Reads the number whose first digit is at `start`. All before `free` is another value's.
    pub(crate) fn read(text: &'a str, free: usize, start: usize) -> Self {
        // `.5` and `$.50`, but not `Rs.500` or `end.5`.
        let is_open = |c: char| separates(c) || is_currency(c);
        let bare = text[free..start].strip_suffix('.').map(|_| start - 1);
        let bare = bare.filter(|&at| text[..at].chars().next_back().is_none_or(is_open));
        let from = bare.unwrap_or(start);

        let inner = sign(text, free, from);
        let prefix = Currency::before(&text[free..inner.map_or(from, |(at, _)| at)]);
        let prefix = prefix.map(|(currency, at)| (currency, free + at));
        let sign = inner.or_else(|| sign(text, free, prefix?.1));

        let figure =
            Figure::read(&text[from..], text[..from].ends_with(','), is_padded(&text[from..]));
        let figure_end = from + figure.len;
        let multiplier = multiplier::after(&text[figure_end..], prefix.is_some());
        let end = figure_end + multiplier.as_ref().map_or(0, |multiplier| multiplier.len);
        let suffix = Currency::after(&text[end..]).filter(|_| prefix.is_none());

        let written = &text[from..figure_end];
        let setting = Setting {
            prefix: prefix.map(|(currency, _)| currency),
            suffix: suffix.map(|(currency, _)| currency),
            is_multiplied: multiplier.is_some(),
            after: &text[figure_end..],
        };
        let (mut exponent, mut doubt) = setting.weigh(&figure, written);
        match multiplier {
            Some(by) if by.certain => {
                exponent += by.power;
                if let Some(Doubt::Mark(other)) = &mut doubt {
                    *other += by.power;
                }
            }
            Some(by) => doubt = doubt.or(Some(Doubt::Multiplier(exponent + by.power))),
            None => {}
        }
        Self {
            figure: written,
            core: from..end,
            span: prefix.map_or(from, |(_, at)| at)..end + suffix.map_or(0, |(_, len)| len),
            sign,
            currency: setting.prefix.or(setting.suffix),
            exponent,
            doubt,
        }
    }

    /// Each number in `text`, whether or not it stands alone.
    pub(crate) fn all(text: &'a str) -> impl Iterator<Item = Self> {
        let mut free = 0;
        std::iter::from_fn(move || {
            let numeral = Self::read(text, free, free + text[free..].find(is_digit)?);
            free = numeral.span.end;
            Some(numeral)
        })
    }

    #[inline]
    pub(crate) fn digits(&self) -> impl Iterator<Item = u32> {
        self.figure.chars().filter_map(digit)
    }

    /// Its value under the reading with this exponent, if that is within the limits of a number.
    pub(crate) fn value(&self, exponent: i32) -> Option<Scientific> {
        let is_negative = matches!(self.sign, Some((_, true)));
        let digits = || self.digits().skip_while(|&digit| digit == 0).count();
        let length = || usize::from(is_negative) + digits() + format!("e{exponent}").len();
        let fits = exponent.unsigned_abs() as usize <= NUMBER_DIGITS
            && (self.figure.len() < NUMBER_DIGITS / 2 || length() <= NUMBER_DIGITS);
        fits.then(|| Scientific::new(is_negative, self.digits(), exponent.into()))
    }
}

/// Whether `text` starts with a zero that another digit follows, as codes do and quantities do not.
#[inline]
pub(crate) fn is_code(text: &str) -> bool {
    is_padded(text) && text.chars().nth(1).is_some_and(is_digit)
}

#[inline]
fn is_padded(text: &str) -> bool {
    text.chars().next().and_then(digit) == Some(0)
}

/// The sign that ends at `end`.
#[inline]
fn sign(text: &str, free: usize, end: usize) -> Option<(usize, bool)> {
    let (at, c) = text[free..end].char_indices().next_back()?;
    is_in("+-−", narrow(c)).then_some((free + at, narrow(c) != '+'))
}

/// What stands around a figure.
struct Setting<'a> {
    prefix: Option<Currency>,
    suffix: Option<Currency>,
    is_multiplied: bool,
    after: &'a str,
}

impl Setting<'_> {
    /// Whether a multiplier or a measure follows, so that a fraction is to be expected.
    fn measures(&self) -> bool {
        let next = past_gap(self.after);
        self.is_multiplied
            || next.starts_with(['%', '％', '°'])
            || listed!(MEASURES, first_word(next))
    }

    /// The exponent of the figure's likeliest reading, and any other that is plausible here.
    fn weigh(&self, figure: &Figure, written: &str) -> (i32, Option<Doubt>) {
        let places = figure.fraction.map_or(0, |(_, places)| places);
        let exponent = -i32::from(i16::try_from(places).unwrap_or(i16::MAX));
        let abroad = [self.prefix, self.suffix].contains(&Some(Currency::Either));
        // No number of its own starts with a zero, as the parts of `10 000` and `3,05` would.
        let is_one = || written.split(|c| !is_digit(c)).any(is_code);
        let several_unless = |certain: bool| (!certain && !is_one()).then_some(Doubt::Several);
        match (figure.groups, figure.fraction) {
            (Some((Mark::Point, 1)), None) if abroad => (0, Some(Doubt::Mark(-3))),
            (Some((Mark::Point, 1)), None) => (-3, Some(Doubt::Mark(0))),
            (Some((Mark::Comma, 1)), None) => {
                let may_be_a_fraction = self.prefix.is_none() && (abroad || self.measures());
                (0, may_be_a_fraction.then_some(Doubt::Mark(-3)))
            }
            (Some((Mark::Space, _)), fraction) => {
                (exponent, several_unless(abroad || matches!(fraction, Some((Mark::Comma, _)))))
            }
            (Some((Mark::WideComma, _)), _) => {
                (exponent, several_unless(!written.starts_with(|c: char| c.is_ascii())))
            }
            (None, Some((Mark::Comma, _))) => {
                let fits = places <= 2 && (abroad || self.suffix.is_some() || self.measures());
                (exponent, several_unless(fits || is_padded(written)))
            }
            _ => (exponent, None),
        }
    }
}
