//! Exact arithmetic, for the few rules that need any.

use crate::model::{Number, Value, limits};

/// A number, or a string that is one in JSON's syntax: decimal libraries write those to stay exact.
pub(super) fn of(value: &Value) -> Option<Number> {
    match value {
        Value::Number(number) => Some(number.clone()),
        _ => Number::parse(value.as_str()?),
    }
}

/// The same number with no point or exponent, if it is whole.
pub(super) fn whole(number: &Number) -> Option<Number> {
    let (digits, power) = parts(number)?;
    Number::parse(&(digits + &"0".repeat(power.try_into().ok()?)))
}

/// Whether [`whole`] gives a number, with none of its zeros written out.
pub(super) fn is_whole(number: &Number) -> bool {
    parts(number).is_some_and(|(digits, power)| {
        usize::try_from(power).is_ok_and(|zeros| digits.len() + zeros <= limits::NUMBER_DIGITS)
    })
}

/// `None` if one is negative, since it would make room for the others, or if they span over 38
/// digits.
pub(super) fn sum(numbers: &[Number]) -> Option<Number> {
    let parts: Vec<_> = numbers.iter().map(parts).collect::<Option<_>>()?;
    let unit = parts.iter().map(|(_, power)| *power).min().unwrap_or(0);
    let total = parts.iter().try_fold(0u128, |total, (digits, power)| {
        let scale = 10u128.checked_pow((power - unit).try_into().ok()?)?;
        total.checked_add(digits.parse::<u128>().ok()?.checked_mul(scale)?)
    })?;
    Number::parse(&format!("{total}e{unit}"))
}

/// Digits with their sign and no zero at either end, and the power of ten that scales them.
fn parts(number: &Number) -> Option<(String, i64)> {
    let canonical = number.scientific().canonical();
    let (sign, rest) = canonical.split_once("0.")?;
    Some(match rest.split_once("0e")? {
        ("", _) => ("0".into(), 0),
        (digits, point) => {
            ([sign, digits].concat(), point.parse::<i64>().ok()? - digits.len() as i64)
        }
    })
}
