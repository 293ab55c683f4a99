//! Quantities that agree once they are rounded, or put in the same unit.

use std::collections::BTreeSet;

use super::meaning::{Meaning, Mention};
use crate::rules::word_lists::Words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scale {
    /// A number that came with no unit, and so may be in any.
    Bare,
    /// The figure of one that came with a unit.
    Figure,
    Seconds,
    Bytes,
    Ratio,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    scale: Scale,
    /// There are two, since a gigabyte is 10⁹ bytes to some and 2³⁰ to others.
    sizes: [f64; 2],
}

const fn time(seconds: f64) -> Unit {
    Unit { scale: Scale::Seconds, sizes: [seconds; 2] }
}

const fn bytes(base: u64, power: u32) -> Unit {
    Unit { scale: Scale::Bytes, sizes: [base.pow(power) as f64, 1024u64.pow(power) as f64] }
}

const DAY: f64 = 86_400.0;

/// Where the name of a unit is taken for it.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// After a figure, or at the end of a field's name.
    Any,
    /// Only after a figure: `latency_min` is no number of minutes.
    Prose,
}

const MONTH: Unit = Unit { sizes: [30.0 * DAY, 30.4375 * DAY], ..time(0.0) };
const YEAR: Unit = Unit { sizes: [365.0 * DAY, 365.25 * DAY], ..time(0.0) };

static UNITS: Words<(Unit, Use)> = Words::new(&[
    ((time(1e-9), Use::Any), "ns nanos nanoseconds"),
    ((time(1e-9), Use::Prose), "nanosecond"),
    ((time(1e-6), Use::Any), "micros microseconds usec"),
    ((time(1e-6), Use::Prose), "us µs μs microsecond"),
    ((time(1e-3), Use::Any), "ms millis milliseconds msec"),
    ((time(1e-3), Use::Prose), "millisecond millisekunden"),
    ((time(1.0), Use::Any), "s sec secs seconds"),
    ((time(1.0), Use::Prose), "second sekunden secondes segundos"),
    ((time(60.0), Use::Any), "mins minutes"),
    ((time(60.0), Use::Prose), "m min minute minuten minutos"),
    ((time(3600.0), Use::Any), "hrs hours"),
    ((time(3600.0), Use::Prose), "h hr hour stunden heures horas"),
    ((time(DAY), Use::Any), "days"),
    ((time(DAY), Use::Prose), "d day tage jours días"),
    ((time(7.0 * DAY), Use::Any), "weeks"),
    ((time(7.0 * DAY), Use::Prose), "w wk wks week"),
    ((MONTH, Use::Any), "months"),
    ((MONTH, Use::Prose), "month"),
    ((YEAR, Use::Any), "years"),
    ((YEAR, Use::Prose), "yr yrs year"),
    ((bytes(1000, 0), Use::Any), "bytes"),
    ((bytes(1000, 0), Use::Prose), "byte"),
    ((bytes(1000, 1), Use::Any), "kb kilobytes"),
    ((bytes(1000, 1), Use::Prose), "kilobyte"),
    ((bytes(1000, 2), Use::Any), "mb megabytes"),
    ((bytes(1000, 2), Use::Prose), "megabyte"),
    ((bytes(1000, 3), Use::Any), "gb gigabytes"),
    ((bytes(1000, 3), Use::Prose), "gigabyte"),
    ((bytes(1000, 4), Use::Any), "tb terabytes"),
    ((bytes(1000, 4), Use::Prose), "terabyte"),
    ((bytes(1000, 5), Use::Any), "petabytes"),
    ((bytes(1000, 5), Use::Prose), "pb petabyte"),
    ((bytes(1024, 1), Use::Any), "kib"),
    ((bytes(1024, 1), Use::Prose), "ki"),
    ((bytes(1024, 2), Use::Any), "mib"),
    ((bytes(1024, 2), Use::Prose), "mi"),
    ((bytes(1024, 3), Use::Any), "gib"),
    ((bytes(1024, 3), Use::Prose), "gi"),
    ((bytes(1024, 4), Use::Any), "tib"),
    ((bytes(1024, 4), Use::Prose), "ti"),
    ((bytes(1024, 5), Use::Any), "pib"),
    ((bytes(1024, 5), Use::Prose), "pi"),
    ((Unit { scale: Scale::Ratio, sizes: [1.0; 2] }, Use::Any), "ratio fraction"),
]);

impl Unit {
    pub(super) const PERCENT: Self = Self { scale: Scale::Ratio, sizes: [0.01; 2] };

    /// The unit that `word` is after a figure.
    pub(super) fn named(word: &str) -> Option<Self> {
        let &(unit, _) = UNITS.get(word)?;
        // `5M`, `5W`, `3D` and `5 US` are no times, and `5 mi` is no size.
        let is_other = matches!(word, "M" | "W" | "D" | "S" | "US" | "mi" | "ti" | "pi");
        (!is_other && unit.scale != Scale::Ratio).then_some(unit)
    }

    /// The unit that `word` is at the end of a field's name.
    pub(super) fn of_field(word: &str) -> Option<Self> {
        UNITS.get(word).filter(|(_, place)| *place == Use::Any).map(|(unit, _)| *unit)
    }

    /// How many of a `smaller` unit of time make this one, if that is a whole number.
    pub(super) fn holds(self, smaller: Self) -> Option<u32> {
        let ratio = self.sizes[0] / smaller.sizes[0];
        let are_times = self.scale == Scale::Seconds && smaller.scale == Scale::Seconds;
        (are_times && ratio > 1.0 && ratio < 1e9 && ratio.fract() == 0.0).then_some(ratio as u32)
    }
}

/// How a quantity was stated, apart from its value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub unit: Option<Unit>,
    /// The significant digits to which it may have been rounded, or none if it must be exact.
    pub digits: Option<usize>,
}

/// The second reading of a percentage is its ratio, which its unit already gives.
fn readings<'m>(mention: &'m Mention) -> impl Iterator<Item = Meaning<'m>> {
    mention.readings().take(if mention.measure.unit == Some(Unit::PERCENT) { 1 } else { 2 })
}

/// The quantities that a run was shown, in order of size.
#[derive(Clone, Default)]
pub(super) struct Measures {
    sizes: BTreeSet<(Scale, u64)>,
    /// Those that wait for [`Self::settle`]. In order, many go into a large tree at a fraction of the cost.
    waiting: Vec<(Scale, u64)>,
}

impl Measures {
    pub(super) fn learn(&mut self, mention: &Mention) {
        const MOST_WAITING: usize = 1 << 18;
        for reading in readings(mention) {
            // The parts of `1h30m` are not in the unit of the whole.
            let unit = mention.measure.unit.filter(|_| !matches!(reading, Meaning::Several(_)));
            reading.quantities().for_each(|quantity| self.add(quantity.to_f64(), unit));
        }
        if self.waiting.len() > MOST_WAITING {
            self.settle();
        }
    }

    fn add(&mut self, size: f64, unit: Option<Unit>) {
        // The bits of floats that are not negative are in the order of their values.
        let mut add = |scale, size: f64| self.waiting.push((scale, size.to_bits()));
        let Some(Unit { scale, sizes }) = unit else { return add(Scale::Bare, size) };
        add(Scale::Figure, size);
        add(scale, size * sizes[0]);
        if sizes[1] != sizes[0] {
            add(scale, size * sizes[1]);
        }
    }

    /// Must come between learning and asking.
    pub(super) fn settle(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable();
        waiting.dedup();
        self.sizes.extend(waiting);
    }

    /// Whether some quantity, rounded as this one is and in its unit, would be this one.
    pub(super) fn agree_with(&self, mention: &Mention) -> bool {
        let Measure { unit, digits } = mention.measure;
        // A float cannot tell longer figures apart, and exact ones are compared by their keys.
        let digits = digits.filter(|&digits| digits <= 12);
        if digits.is_none() && unit.is_none() {
            return false;
        }
        let whole = readings(mention).filter(|reading| !matches!(reading, Meaning::Several(_)));
        whole.flat_map(Meaning::quantities).any(|number| {
            let size = number.to_f64();
            let last_place = |digits| 10f64.powi(number.magnitude() - digits as i32);
            // Nobody calls 31 minutes an hour.
            let slack = digits.map_or(0.0, |digits| (last_place(digits) / 2.0).min(size / 4.0));
            let slack = slack + size * 1e-15;
            let has_from = |least: f64, scale, factor: f64| {
                let ends = [(size - slack).max(least), size + slack];
                let [low, high] = ends.map(|end| (scale, (end * factor).to_bits()));
                low <= high && self.sizes.range(low..=high).next().is_some()
            };
            let has = |scale, factor| has_from(0.0, scale, factor);
            match unit {
                // A bare number below one is a ratio: 0.31 is 31%, and not 0.31%.
                Some(Unit::PERCENT) => {
                    has_from(1.0, Scale::Bare, 1.0)
                        || has(Scale::Bare, 0.01)
                        || has(Scale::Ratio, 0.01)
                }
                Some(Unit { scale, sizes }) => {
                    has(Scale::Bare, 1.0) || sizes.iter().any(|&factor| has(scale, factor))
                }
                None => [Scale::Bare, Scale::Figure, Scale::Ratio].iter().any(|&of| has(of, 1.0)),
            }
        })
    }

    /// Roughly the bytes held.
    pub(super) fn weight(&self) -> usize {
        self.sizes.len() * 32
    }
}
