//! Claims under their recall key, in the order that recall returns them (rules 8 and 9).
//!
//! A topic's rows fall into lanes, by rank and then lifetime, and each lane is newest first.
//! Within a lane the expired claims come last, so the best `n` claims of a topic are among the
//! first `n` of each lane, however many claims the topic holds.

use std::cmp::Reverse;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::keys::{self, Key};
use super::{Marks, Records};
use crate::event::{Event, Position};
use crate::memory::Topic;
use crate::storage::{Table, codec};
use crate::time::Millis;
use crate::{ClaimId, Error, Id, Kind, Memory, Origin, Quarantine};

/// A copy of all that recall returns, so that it reads no other row.
#[derive(Serialize, Deserialize)]
pub(super) struct ClaimRow<'a> {
    id: Id,
    position: Position,
    time: Millis,
    lifetime: Option<u64>,
    kind: Kind,
    pub origin: Origin,
    cited_origin: Origin,
    ungrounded: bool,
    pub stale: bool,
    claim_type: &'a str,
    fields: &'a str,
}

const QUARANTINED: u8 = 0b1000;
/// A rank and a lifetime.
const LANE_BYTES: usize = 9;

fn rank(quarantined: bool, origin: Origin, kind: Kind) -> u8 {
    u8::from(quarantined) * QUARANTINED + origin as u8 * 2 + u8::from(kind == Kind::Inference)
}

impl Memory {
    fn rank(&self) -> u8 {
        rank(self.quarantined(), self.origin, self.kind)
    }

    /// `None` if the event is not a claim, or was erased.
    pub(crate) fn of(event: &Event, marks: Marks, now: Millis) -> Option<Self> {
        let fields = event.content()["fields"].to_json();
        let topic = Arc::new(Topic::of_claim(event.content()));
        let mut memory = ClaimRow::of(event, marks, &fields)?.memory(topic, now);
        memory.reasons.extend(marks.revoked.then_some(Quarantine::Revoked));
        Some(memory)
    }
}

impl<'a> ClaimRow<'a> {
    pub(super) fn of(event: &'a Event, marks: Marks, fields: &'a str) -> Option<Self> {
        let filing = event.filing()?;
        Some(Self {
            id: event.id,
            position: event.position,
            time: event.header.time,
            lifetime: filing.lifetime,
            kind: filing.kind,
            origin: event.header.origin,
            cited_origin: filing.cited_origin,
            ungrounded: filing.ungrounded,
            stale: filing.stale || marks.stale,
            claim_type: event.content()["type"].as_str()?,
            fields,
        })
    }

    fn memory(&self, topic: Arc<Topic>, now: Millis) -> Memory {
        let reasons = [
            (self.origin == Origin::Steered, Quarantine::Steered),
            (self.origin == Origin::Untrusted, Quarantine::Untrusted),
            (self.ungrounded, Quarantine::Ungrounded),
            (self.stale, Quarantine::Stale),
            (is_expired(self.time, self.lifetime, now), Quarantine::Expired),
        ];
        Memory {
            id: ClaimId(self.id),
            position: self.position,
            topic,
            claim_type: self.claim_type.to_owned(),
            fields: self.fields.to_owned(),
            kind: self.kind,
            origin: self.origin,
            cited_origin: self.cited_origin,
            reasons: reasons.into_iter().filter_map(|(holds, why)| holds.then_some(why)).collect(),
            time: self.time,
        }
    }
}

pub(crate) fn is_expired(filed: Millis, lifetime: Option<u64>, now: Millis) -> bool {
    lifetime.is_some_and(|lifetime| now.saturating_sub(filed) >= lifetime)
}

pub(super) fn key(topic: &Topic, row: &ClaimRow<'_>) -> Key {
    let quarantined = row.origin != Origin::Trusted || row.ungrounded || row.stale;
    let lane = keys::claims(topic).bytes(&[rank(quarantined, row.origin, row.kind)]);
    lane.number(row.lifetime.unwrap_or(0)).number(!row.time).number(!row.position)
}

impl Records<'_> {
    /// The best `limit` claims of a topic. With `clean`, of the unquarantined ones only.
    pub(crate) fn best_claims(
        self,
        topic: Topic,
        clean: bool,
        limit: usize,
        now: Millis,
    ) -> Result<Vec<Memory>, Error> {
        let prefix = keys::claims(&topic);
        let topic = Arc::new(topic);
        let mut found: Vec<Memory> = Vec::with_capacity(limit.min(32));
        let mut resume = Some(prefix.clone());
        while let Some(start) = resume.take() {
            let (mut lane, mut taken) = (None, 0);
            self.view.scan(Table::State, &prefix, &start, |key, value| {
                let this: [u8; LANE_BYTES] =
                    *key[prefix.len()..].first_chunk().ok_or_else(keys::bad_key)?;
                let rank = this[0];
                let is_beaten = |found: &[Memory], rank| {
                    found.iter().filter(|m| m.rank() < rank).count() >= limit
                };
                if lane != Some(this) {
                    if is_beaten(&found, rank) || (clean && rank >= QUARANTINED) {
                        return Ok(Break(()));
                    }
                    (lane, taken) = (Some(this), 0);
                }
                let row: ClaimRow<'_> = codec::decode(value)?;
                found.push(row.memory(Arc::clone(&topic), now));
                taken += 1;
                if taken < limit {
                    return Ok(Continue(()));
                }
                // Only inferences have lifetimes, and so further lanes of the same rank.
                if row.kind == Kind::Inference {
                    resume = Some(prefix.clone().bytes(&this).bytes(&[0xff; 17]));
                }
                Ok(Break(()))
            })?;
        }
        // Filter before the limit, or a flood of quarantined claims would hide a clean one.
        found.retain(|memory| !(clean && memory.quarantined()));
        found.sort_by_key(|memory| (memory.rank(), Reverse((memory.time, memory.position))));
        found.truncate(limit);
        Ok(found)
    }

    /// Visits every claim that recall could return.
    pub(crate) fn each_claim(
        self,
        now: Millis,
        mut visit: impl FnMut(Memory) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let prefix = keys::all_claims();
        self.view.scan(Table::State, &prefix, &prefix, |key, value| {
            visit(codec::decode::<ClaimRow<'_>>(value)?.memory(Arc::new(topic_of(key)?), now))?;
            Ok(Continue(()))
        })
    }

    /// Visits each topic of a tenant that has claims, with one seek for each.
    pub(crate) fn each_topic(
        self,
        tenant: &str,
        mut visit: impl FnMut(Topic),
    ) -> Result<(), Error> {
        let prefix = keys::claims_of(tenant);
        let mut resume = Some(prefix.clone());
        while let Some(start) = resume.take() {
            self.view.scan(Table::State, &prefix, &start, |key, _| {
                let topic = topic_of(key)?;
                resume = Some(keys::claims(&topic).bytes(&[0xff]));
                visit(topic);
                Ok(Break(()))
            })?;
        }
        Ok(())
    }
}

fn topic_of(key: &[u8]) -> Result<Topic, Error> {
    let mut names = key[1..].split(|&byte| byte == keys::END_OF_NAME);
    let mut next = || {
        names
            .next()
            .and_then(|name| String::from_utf8(name.to_vec()).ok())
            .ok_or_else(keys::bad_key)
    };
    Ok(Topic { tenant: next()?, service: next()?, fault_family: next()? })
}
