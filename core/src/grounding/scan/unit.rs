//! The unit after a figure, and how exact the figure claims to be.

use super::cursor::Cursor;
use super::vocabulary::HEDGES;
use crate::grounding::decimal::Decimal;
use crate::grounding::measure::Unit;
use crate::rules::characters::is_alphabetic;
use crate::rules::numeral::Numeral;
use crate::rules::word_lists::listed;

/// Takes the `ms` of `5ms`, `5 ms` or `5-ms`.
pub(super) fn unit(c: &mut Cursor) -> Option<Unit> {
    c.attempt(|c| {
        c.eat(&["**"]);
        c.eat(&[" ", "-"]);
        Unit::named(c.take_at_most(16, is_alphabetic))
    })
}

/// Takes the rest of `1h30m` or `1 hour and 30 minutes`, and gives the whole in its last unit.
pub(super) fn duration(c: &mut Cursor, first: Decimal, of: Unit) -> Option<(Decimal, Unit)> {
    let (mut total, mut last) = (u128::from(first.to_u16()?), of);
    while let Some((count, smaller, ratio)) = c.attempt(|c| {
        c.eat(&[" and ", " "]);
        let count = c.integer(1..=3)?;
        let smaller = unit(c)?;
        Some((count, smaller, last.holds(smaller).filter(|&ratio| u32::from(count) < ratio)?))
    }) {
        (total, last) = (total * u128::from(ratio) + u128::from(count), smaller);
    }
    (last != of).then(|| (Decimal::new(total, 0), last))
}

/// Whether a word such as "about" comes before `start`.
pub(super) fn is_hedged(start: Cursor) -> bool {
    let before = start.before().strip_suffix(". ").map_or(start.at, str::len);
    start.before().trim_end_matches([' ', '*']).ends_with(['~', '≈', '約', '约'])
        || listed!(HEDGES, Cursor { at: before, ..start }.previous_word().1)
}

/// The digits that count. The zeros at the end of "about 4,000" do not.
pub(super) fn significant(numeral: &Numeral, hedged: bool) -> usize {
    let digits = || numeral.digits().skip_while(|&digit| digit == 0);
    if hedged && numeral.exponent >= 0 {
        return digits().zip(1..).filter(|&(digit, _)| digit > 0).last().map_or(0, |(_, at)| at);
    }
    digits().count()
}
