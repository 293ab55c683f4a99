//! Rows, and the spans of keys in which there is no other row.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use crate::model::event::Position;
use crate::storage::Table;

/// A table's byte, and then its own key.
pub(super) type Key = Vec<u8>;
pub(super) type Bytes = Arc<[u8]>;

pub(super) const STATE: u8 = 1;
pub(super) const LOG: u8 = 2;
/// What a row takes in a map, besides its bytes.
pub(super) const OVERHEAD: usize = 96;

pub(super) fn key(table: Table, own: &[u8]) -> Key {
    let table = match table {
        Table::State => STATE,
        Table::Log => LOG,
    };
    [&[table], own].concat()
}

pub(super) fn event_key(position: Position) -> Key {
    key(Table::Log, &position.to_be_bytes())
}

pub(super) fn position(key: &[u8]) -> Option<Position> {
    key.strip_prefix(&[LOG])?.try_into().ok().map(Position::from_be_bytes)
}

/// The least key that is greater.
pub(super) fn after(key: &[u8]) -> Key {
    [key, &[0]].concat()
}

/// The least key that is greater than all that begin with `prefix`.
pub(super) fn beyond(prefix: &[u8]) -> Key {
    let last = prefix.iter().rposition(|byte| *byte < 0xff).unwrap_or(0);
    [&prefix[..last], &[prefix.get(last).map_or(0xff, |byte| byte.saturating_add(1))]].concat()
}

pub(super) fn within<'m, V>(
    map: &'m BTreeMap<Key, V>,
    start: &[u8],
    end: &[u8],
) -> impl DoubleEndedIterator<Item = (&'m Key, &'m V)> + use<'m, V> {
    map.range::<[u8], _>((Included(start.min(end)), Excluded(end)))
}

#[derive(Default)]
pub(super) struct Known {
    pub rows: BTreeMap<Key, Bytes>,
    /// From each start to its end, which is left out. None touches another.
    pub spans: BTreeMap<Key, Key>,
    pub bytes: usize,
}

impl Known {
    pub(super) fn add(&mut self, key: Key, value: Bytes) {
        self.bytes += key.len() + value.len() + OVERHEAD;
        self.rows.insert(key, value);
    }

    pub(super) fn cover(&mut self, mut start: Key, mut end: Key) {
        if start >= end {
            return;
        }
        self.bytes += start.len() + end.len() + OVERHEAD;
        while let Some((other, _)) = self.last_from(&end).filter(|(_, until)| **until >= start) {
            let other = other.clone();
            end = end.max(self.spans.remove(&other).unwrap_or_default());
            start = start.min(other);
        }
        self.spans.insert(start, end);
    }

    /// The end of the span that holds `key`.
    pub(super) fn end_of(&self, key: &[u8]) -> Option<&[u8]> {
        self.last_from(key).map(|(_, end)| &end[..]).filter(|end| *end > key)
    }

    /// The start of the span that holds the keys just before `end`.
    pub(super) fn start_of(&self, end: &[u8]) -> Option<&[u8]> {
        let (start, until) = self.spans.range::<[u8], _>((Unbounded, Excluded(end))).next_back()?;
        (&until[..] >= end).then_some(start)
    }

    pub(super) fn next_start(&self, key: &[u8]) -> Option<&[u8]> {
        self.spans.range::<[u8], _>((Included(key), Unbounded)).next().map(|(start, _)| &start[..])
    }

    /// Whether it knows all of a span, and has the same rows there as `other`.
    pub(super) fn agrees(&self, other: &Self, start: &[u8], end: &[u8]) -> bool {
        self.end_of(start).is_some_and(|until| until >= end)
            && within(&self.rows, start, end).eq(within(&other.rows, start, end))
    }

    fn last_from(&self, key: &[u8]) -> Option<(&Key, &Key)> {
        self.spans.range::<[u8], _>((Unbounded, Included(key))).next_back()
    }
}

#[test]
fn spans_hold_just_the_keys_that_were_covered() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (mut known, mut model) = (Known::default(), [false; 41]);
        for _ in 0..6 {
            let start = random.u8(..32);
            let end = start + random.u8(..8);
            known.cover(vec![start], vec![end]);
            model[start.into()..end.into()].fill(true);
        }
        for key in 0..40 {
            let end = (key..).find(|at| !model[usize::from(*at)]).filter(|end| *end > key);
            assert_eq!(known.end_of(&[key]).map(|end| end[0]), end);
            assert_eq!(known.start_of(&[key + 1]).is_some(), model[usize::from(key)]);
        }
    }
}
