//! Keeps the newest of a lane's equal claims apart from its repeats, so that a recall of distinct
//! claims costs the same however often a lesson was filed.
//!
//! Each claim has a *twin* row, which lies beside those of its equals, newest first. The first of
//! them leads, and the rows of the others lie in the lane of repeats.

use std::ops::ControlFlow::Break;

use super::claims::{AGE_BYTES, LABEL_BYTES, LANE_BYTES};
use super::keys::{self, Key};
use super::{Ledger, Result};
use crate::storage::Table;

/// In the place of a rank. It is worse than any, so twins come after their topic's claims, and a
/// new claim mostly changes one page.
pub(super) const TWINS: u8 = 0xf0;

type Age = [u8; AGE_BYTES];

/// The keys of a group of equal claims.
struct Equals {
    /// Without its last byte, which tells a repeat.
    lane: Key,
    twins: Key,
}

impl Equals {
    fn of(key: &[u8], value: &[u8]) -> Result<(Self, Age)> {
        let parts = || {
            let (rest, age) = key.split_last_chunk()?;
            let (topic, lane) = rest.split_last_chunk::<LANE_BYTES>()?;
            let hash =
                blake3::Hasher::new().update(lane).update(value.get(LABEL_BYTES..)?).finalize();
            let twins = Key::of(topic).bytes(&[TWINS]).bytes(&hash.as_bytes()[..LANE_BYTES - 1]);
            Some((Self { lane: Key::of(rest.split_last()?.1), twins }, *age))
        };
        parts().ok_or_else(keys::bad_key)
    }

    fn row(&self, age: &Age, is_repeat: bool) -> Key {
        self.lane.clone().bytes(&[is_repeat.into()]).bytes(age)
    }
}

impl Ledger<'_> {
    pub(super) fn put_claim(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let (equals, age) = Equals::of(key, value)?;
        let leader = self.leader(&equals)?;
        let is_repeat = leader.is_some_and(|leader| leader < age);
        if let Some(old) = leader.filter(|_| !is_repeat) {
            self.move_row(&equals.row(&old, false), &equals.row(&old, true))?;
        }
        self.writer.put(Table::State, &equals.row(&age, is_repeat), value)?;
        self.writer.put(Table::State, &equals.twins.bytes(&age), &[])
    }

    pub(super) fn remove_claim(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let (equals, age) = Equals::of(key, value)?;
        let was_repeat = self.leader(&equals)? != Some(age);
        self.writer.remove(Table::State, &equals.row(&age, was_repeat))?;
        self.writer.remove(Table::State, &equals.twins.clone().bytes(&age))?;
        match self.leader(&equals)?.filter(|_| !was_repeat) {
            Some(next) => self.move_row(&equals.row(&next, true), &equals.row(&next, false)),
            None => Ok(()),
        }
    }

    fn leader(&self, equals: &Equals) -> Result<Option<Age>> {
        let mut leader = None;
        self.writer.view().scan(Table::State, &equals.twins, &equals.twins, |key, _| {
            leader = key.last_chunk().copied();
            Ok(Break(()))
        })?;
        Ok(leader)
    }

    fn move_row(&mut self, from: &Key, to: &Key) -> Result<()> {
        let value = self.writer.view().get(Table::State, from, |value| Ok(value.to_vec()))?;
        self.writer.remove(Table::State, from)?;
        self.writer.put(Table::State, to, &value.ok_or_else(keys::bad_key)?)
    }
}
