//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::model::limits::NUMBER_DIGITS;

/// A number of any size, kept as it was written and compared by its exact value.
///
/// ```
/// use hearsaydb::Value;
///
/// assert_eq!("1.50".parse::<Value>()?, "15e-1".parse()?);
/// assert_ne!("9007199254740993".parse::<Value>()?, "9007199254740992".parse()?);
/// # Ok::<(), hearsaydb::Refusal>(())
/// ```
#[derive(Clone, Debug)]
pub struct Number(Box<str>);

/// An exact value, `sign × 0.digits × 10^point`, in a form that numbers of equal value share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scientific {
    sign: i8,
    point: i64,
    /// The first digits, from the first that is no zero, padded with zeros. Most numbers have no more.
    head: u64,
    /// The rest, if any, with no zero at the end.
    tail: Option<Box<str>>,
}

impl Scientific {
    const HEAD_DIGITS: usize = 19;

    /// The value of `digits` times ten to the power of `exponent`.
    pub(crate) fn new(is_negative: bool, digits: impl Iterator<Item = u32>, exponent: i64) -> Self {
        let (mut count, mut head, mut tail) = (0, 0, String::new());
        for digit in digits.skip_while(|&digit| digit == 0) {
            match count < Self::HEAD_DIGITS {
                true => head = head * 10 + u64::from(digit),
                false => tail.extend(char::from_digit(digit, 10)),
            }
            count += 1;
        }
        if count == 0 {
            return Self::default();
        }
        head *= 10u64.pow(Self::HEAD_DIGITS.saturating_sub(count) as u32);
        let tail = Some(tail.trim_end_matches('0')).filter(|tail| !tail.is_empty()).map(Box::from);
        Self { sign: if is_negative { -1 } else { 1 }, point: count as i64 + exponent, head, tail }
    }

    /// One spelling for all numbers of equal value. Stored keys hold it.
    pub(crate) fn canonical(&self) -> String {
        let Self { sign, point, head, tail } = self;
        let tail = tail.as_deref().unwrap_or_default();
        let (sign, digits) = (if *sign < 0 { "-" } else { "" }, format!("{head}{tail}"));
        format!("{sign}0.{}0e{point}", digits.trim_end_matches('0'))
    }
}

impl Number {
    /// The number as it was written, in JSON's syntax.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Accepts JSON's syntax for numbers and nothing else.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Option<Self> {
        let digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let (whole, fraction, exponent) = split(text);
        let valid = text.len() <= NUMBER_DIGITS
            && digits(whole)
            && (whole == "0" || !whole.starts_with('0'))
            && fraction.is_none_or(digits)
            && exponent.is_none_or(|exponent| {
                exponent.parse::<i64>().is_ok_and(|e| e.unsigned_abs() <= NUMBER_DIGITS as u64)
            });
        valid.then(|| Self(text.into()))
    }

    /// Whether it is written with neither a point nor an exponent.
    #[doc(hidden)]
    pub fn is_integer(&self) -> bool {
        !self.0.contains(['.', 'e', 'E'])
    }

    pub(crate) fn scientific(&self) -> Scientific {
        let (whole, fraction, exponent) = split(&self.0);
        let fraction = fraction.unwrap_or_default();
        let digits = whole.bytes().chain(fraction.bytes()).map(|byte| u32::from(byte - b'0'));
        let exponent: i64 = exponent.and_then(|e| e.parse().ok()).unwrap_or(0);
        Scientific::new(self.0.starts_with('-'), digits, exponent - fraction.len() as i64)
    }
}

fn split(text: &str) -> (&str, Option<&str>, Option<&str>) {
    fn cut<'a>(text: &'a str, at: &[char]) -> (&'a str, Option<&'a str>) {
        text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)))
    }
    let (mantissa, exponent) = cut(text.strip_prefix('-').unwrap_or(text), &['e', 'E']);
    let (whole, fraction) = cut(mantissa, &['.']);
    (whole, fraction, exponent)
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (self.scientific(), other.scientific());
        let magnitude = (a.point, a.head, &a.tail).cmp(&(b.point, b.head, &b.tail));
        a.sign.cmp(&b.sign).then(if a.sign < 0 { magnitude.reverse() } else { magnitude })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.scientific().hash(state);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
