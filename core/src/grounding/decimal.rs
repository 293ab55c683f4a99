//! Magnitudes that are equal however they were spelt.

/// `digits × 10^exponent`, with no zero at the end of `digits`. It has no sign, because a refund
/// of `-50` is spoken of as `$50`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    digits: u128,
    exponent: i32,
}

impl Decimal {
    pub fn new(mut digits: u128, mut exponent: i32) -> Self {
        if digits == 0 {
            return Self { digits, exponent: 0 };
        }
        while digits.is_multiple_of(10) {
            digits /= 10;
            exponent += 1;
        }
        Self { digits, exponent }
    }

    /// Reads the digits on each side of the point, and skips whatever separates their groups.
    pub fn from_parts(whole: &str, fraction: &str) -> Option<Self> {
        let digits = whole.chars().chain(fraction.chars()).filter_map(|c| c.to_digit(10));
        Self::from_digits(digits, -i32::from(i16::try_from(fraction.len()).ok()?))
    }

    /// `None` for more digits than any quantity has.
    pub(crate) fn from_digits(digits: impl Iterator<Item = u32>, exponent: i32) -> Option<Self> {
        // Zeros are held back until a digit follows, so any number of them may end a fraction.
        let (mut number, mut zeros) = (0u128, 0i16);
        for digit in digits {
            if digit > 0 {
                for _ in 0..=std::mem::take(&mut zeros) {
                    number = number.checked_mul(10)?;
                }
                number = number.checked_add(digit.into())?;
            } else if number > 0 {
                zeros = zeros.checked_add(1)?;
            }
        }
        let exponent = if number == 0 { 0 } else { exponent + i32::from(zeros) };
        Some(Self { digits: number, exponent })
    }

    /// Reads a number in JSON's syntax.
    pub(crate) fn from_json(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Some(Self::from_parts(whole, fraction)?.scaled(exponent.parse::<i16>().ok()?.into()))
    }

    pub(crate) fn scaled(self, power: i32) -> Self {
        Self::new(self.digits, self.exponent + power)
    }

    /// The value to two decimal places, if it has more.
    pub(crate) fn rounded(self) -> Option<Self> {
        let extra = u32::try_from(-2 - self.exponent).ok().filter(|&extra| extra > 0)?;
        let unit = 10u128.checked_pow(extra)?;
        Some(Self::new(self.digits.checked_add(unit / 2)? / unit, -2))
    }

    pub(crate) fn to_u16(self) -> Option<u16> {
        let unit = 10u16.checked_pow(self.exponent.try_into().ok()?)?;
        u16::try_from(self.digits).ok()?.checked_mul(unit)
    }

    pub(crate) fn to_f64(self) -> f64 {
        self.digits as f64 * 10f64.powi(self.exponent)
    }

    /// How many digits it has before the point.
    pub(crate) fn magnitude(self) -> i32 {
        self.digits.checked_ilog10().map_or(0, |power| power as i32 + 1) + self.exponent
    }

    pub(crate) fn to_bytes(self) -> [u8; 20] {
        let mut bytes = [0; 20];
        bytes[..16].copy_from_slice(&self.digits.to_le_bytes());
        bytes[16..].copy_from_slice(&self.exponent.to_le_bytes());
        bytes
    }
}
