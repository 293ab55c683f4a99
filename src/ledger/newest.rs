//! The log, the runs, the asks and the claims from the newest back, so that an operator's first
//! page costs the same however large the store is.

use std::ops::ControlFlow::{Break, Continue};

use super::claims::{AGE_BYTES, LANE_BYTES};
use super::keys::{self, Key};
use super::{Records, Result};
use crate::model::event::{Entry, Event, Position};
use crate::model::state::RunState;
use crate::model::time::Millis;
use crate::model::{Error, Memory};
use crate::rules::recall::is_quarantined_rank;
use crate::storage::{Flow, Table, codec};

/// A time and a position, with their bits inverted.
pub(super) type Age = [u8; AGE_BYTES];

/// Whether its claims are quarantined for good, whether they are repeats, and their lifetime.
type Lane = [u8; 1 + 1 + 8];

/// A claim's row among the claims of all topics, given its lane within its own.
pub(super) fn row(lane: &[u8; LANE_BYTES], age: &Age) -> Key {
    let [rank, .., repeat] = *lane;
    let flawed = u8::from(is_quarantined_rank(rank));
    keys::newest_claims().bytes(&[flawed, repeat]).bytes(&lane[1..9]).bytes(age)
}

/// No claim of this lifetime that is younger has expired.
pub(super) fn first_expired(lifetime: u64, now: Millis) -> [u8; 8] {
    (!now.saturating_sub(lifetime)).to_be_bytes()
}

impl Records<'_> {
    pub(crate) fn each_event_back(self, mut visit: impl FnMut(Event) -> Flow) -> Result<()> {
        self.view.scan_back(Table::Log, &[], |_, row| match codec::decode(row)? {
            Entry::Event(event) => visit(event),
            Entry::Gap(_) => Ok(Continue(())),
        })
    }

    pub(crate) fn each_run_back(self, mut visit: impl FnMut(RunState) -> Flow) -> Result<()> {
        self.view.scan_back(Table::State, &keys::runs(), |_, row| visit(codec::decode(row)?))
    }

    /// The `ask` decisions that nobody has answered.
    pub(crate) fn each_ask_back(self, mut visit: impl FnMut(Position) -> Flow) -> Result<()> {
        self.view
            .scan_back(Table::State, &keys::pending_asks(), |key, _| visit(keys::position(key)?))
    }

    pub(super) fn asks_of(self, run: Position) -> Result<Vec<Position>> {
        let (prefix, mut asks) = (keys::pending_asks(), Vec::new());
        self.view.scan(Table::State, &prefix, &prefix.clone().number(run), |key, of| {
            asks.extend((keys::position(of)? == run).then_some(keys::position(key)?));
            Ok(Continue(()))
        })?;
        Ok(asks)
    }

    /// The claims that recall could return. With `to_review`, it passes over most of those that are
    /// not quarantined, and over repeats of a newer claim that is.
    pub(crate) fn each_claim_back(
        self,
        to_review: bool,
        now: Millis,
        mut visit: impl FnMut(Position) -> Flow,
    ) -> Result<()> {
        let mut heads = Vec::new();
        let mut next = self.first_listed(&[], &[])?;
        while let Some((_, lane)) = next {
            let [flawed, repeat, lifetime @ ..] = lane;
            let start = match (flawed != 0, repeat != 0, u64::from_be_bytes(lifetime)) {
                _ if !to_review => Some([0; 8]),
                (true, false, _) => Some([0; 8]),
                (true, true, _) | (false, _, 0) => None,
                (false, _, lifetime) => Some(first_expired(lifetime, now)),
            };
            if let Some(start) = start {
                heads.extend(self.first_listed(&lane, &start)?);
            }
            next = self.first_listed(&[], &[&lane[..], &[0xff; AGE_BYTES + 1]].concat())?;
        }
        while let Some((age, lane)) = heads.iter().copied().min() {
            if visit(!keys::position(&age)?)?.is_break() {
                break;
            }
            heads.retain(|(_, other)| *other != lane);
            heads.extend(self.first_listed(&lane, &[&age[..], &[0]].concat())?);
        }
        Ok(())
    }

    /// A claim that an index lists.
    pub(crate) fn memory(self, claim: Position, now: Millis) -> Result<Memory> {
        Memory::of(&*self.event(claim)?, self.marks(claim)?, now)?
            .ok_or_else(|| Error::damaged("a claim has no content"))
    }

    /// The first row that begins with `within`, from `start` on.
    fn first_listed(self, within: &[u8], start: &[u8]) -> Result<Option<(Age, Lane)>> {
        let (prefix, mut first) = (keys::newest_claims().bytes(within), None);
        self.view.scan(Table::State, &prefix, &prefix.clone().bytes(start), |key, _| {
            let (lane, age) = key[1..].split_first_chunk().ok_or_else(keys::bad_key)?;
            first = Some((Age::try_from(age).map_err(|_| keys::bad_key())?, *lane));
            Ok(Break(()))
        })?;
        Ok(first)
    }
}
