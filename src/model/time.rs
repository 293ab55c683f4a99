//! The store's clock. Only the layers that do I/O read it; the rules are handed the time.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Milliseconds since the Unix epoch.
pub(crate) type Millis = u64;

/// The last moment that has a calendar date, in the year 9999.
const END_OF_TIME: Millis = 253_402_207_200_000;

#[derive(Clone)]
pub(crate) struct Clock(pub Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    pub(crate) fn now(&self) -> Millis {
        let elapsed = (self.0)().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        millis(elapsed).min(END_OF_TIME)
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self(Arc::new(SystemTime::now))
    }
}

impl std::fmt::Debug for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Clock")
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn system_time(time: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(time.min(END_OF_TIME))
}

/// Whether `then` is no further than `limit` from `now`. A time far ahead fails too, or setting
/// the clock back would keep a reading or an approval fresh.
pub(crate) fn is_within(then: Millis, now: Millis, limit: Duration) -> bool {
    now.abs_diff(then) <= millis(limit)
}

/// A length of time as the policy writes it, such as `5m`.
pub(crate) fn describe(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}

pub(crate) fn serialize<S: serde::Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&jiff::Timestamp::try_from(*time).map_err(serde::ser::Error::custom)?)
}

pub(crate) fn serialize_some<S: serde::Serializer>(
    time: &Option<SystemTime>,
    to: S,
) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => serialize(time, to),
        None => to.serialize_none(),
    }
}

/// The day in UTC, such as `2025-03-01`.
pub(crate) fn date(time: SystemTime) -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(time.try_into().unwrap_or(jiff::Timestamp::MAX)).date()
}
