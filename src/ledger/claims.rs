//! Claims under their recall key, in the order that recall returns them (rules 8 and 9).
//!
//! A topic's rows fall into lanes, by rank and then lifetime, and each lane is newest first.
//! Within a lane the expired claims come last, so the best `n` claims of a topic are among the
//! first `n` of each lane, however many claims the topic holds.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::Records;
use super::keys::{self, Key};
use crate::model::content::Statement;
use crate::model::event::Event;
use crate::model::memory::Topic;
use crate::model::state::Marks;
use crate::model::time::Millis;
use crate::model::{ClaimId, Error, Id, Kind, Memory, Origin, Quarantine};
use crate::rules::recall::{Flaws, QUARANTINED, best, is_expired, quarantine, rank};
use crate::storage::Table;

/// A rank and a lifetime.
const LANE_BYTES: usize = 9;

impl Memory {
    /// `None` if the event is not a claim, or was erased.
    pub(crate) fn of(event: &Event, marks: Marks, now: Millis) -> Result<Option<Self>, Error> {
        let Some(statement) = event.statement()? else { return Ok(None) };
        let (key, value) = row(event, &statement, marks).ok_or_else(bad_row)?;
        let topic = Arc::new(statement.topic.clone());
        let mut memory = read(&key, &value, &topic, now).ok_or_else(bad_row)?;
        memory.reasons.extend(marks.revoked.then_some(Quarantine::Revoked));
        Ok(Some(memory))
    }
}

/// A copy of all that recall returns, so that it reads no other row. The layout is fixed, since
/// decoding by serde took a fifth of a lookup.
pub(super) fn row(event: &Event, statement: &Statement, marks: Marks) -> Option<(Key, Vec<u8>)> {
    let (filing, origin) = (event.filing()?, event.header.origin);
    let stale = filing.stale || marks.stale;
    let flaws = Flaws { ungrounded: filing.ungrounded, stale, expired: false };
    let quarantined = quarantine(origin, flaws).next().is_some();
    let key = keys::claims(&statement.topic)
        .bytes(&[rank(quarantined, origin, filing.kind)])
        .number(filing.lifetime.unwrap_or(0))
        .number(!event.header.time)
        .number(!event.position);

    let mut text = statement.claim_type.clone();
    let type_bytes = u32::try_from(text.len()).ok()?.to_be_bytes();
    statement.fields.write(&mut text);
    let flaws = u8::from(filing.ungrounded) + u8::from(stale) * 2;
    let labels = [filing.kind as u8, origin as u8, filing.cited_origin as u8, flaws];
    Some((key, [&event.id.0[..], &labels, &type_bytes, text.as_bytes()].concat()))
}

fn read(key: &[u8], value: &[u8], topic: &Arc<Topic>, now: Millis) -> Option<Memory> {
    let ([lifetime, time, position], []) = key.last_chunk::<24>()?.as_chunks() else { return None };
    let [lifetime, time, position] = [lifetime, time, position].map(|n| u64::from_be_bytes(*n));
    let (id, rest) = value.split_first_chunk()?;
    let (&[kind, origin, cited_origin, flaws], rest) = rest.split_first_chunk()?;
    let (type_bytes, text) = rest.split_first_chunk()?;
    let (type_bytes, text) = (u32::from_be_bytes(*type_bytes) as usize, str::from_utf8(text).ok()?);
    let origin = *Origin::ALL.get(usize::from(origin))?;
    let expired = is_expired(!time, Some(lifetime).filter(|set| *set > 0), now);
    let flaws = Flaws { ungrounded: flaws & 1 != 0, stale: flaws & 2 != 0, expired };
    Some(Memory {
        id: ClaimId(Id(*id)),
        position: !position,
        topic: Arc::clone(topic),
        text: text.to_owned(),
        type_bytes: text.get(..type_bytes)?.len(),
        kind: *[Kind::Fact, Kind::Inference, Kind::Endorsed].get(usize::from(kind))?,
        origin,
        cited_origin: *Origin::ALL.get(usize::from(cited_origin))?,
        reasons: quarantine(origin, flaws).collect(),
        time: !time,
    })
}

fn bad_row() -> Error {
    Error::damaged("a claim's row is not well formed")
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
                let memory = read(key, value, &topic, now).ok_or_else(bad_row)?;
                let is_inference = memory.kind == Kind::Inference;
                found.push(memory);
                taken += 1;
                if taken < limit {
                    return Ok(Continue(()));
                }
                // Only inferences have lifetimes, and so further lanes of the same rank.
                if is_inference {
                    resume = Some(prefix.clone().bytes(&this).bytes(&[0xff; 17]));
                }
                Ok(Break(()))
            })?;
        }
        Ok(best(found, clean, limit))
    }

    /// Visits every claim that recall could return.
    pub(crate) fn each_claim(
        self,
        now: Millis,
        mut visit: impl FnMut(Memory) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let prefix = keys::all_claims();
        self.view.scan(Table::State, &prefix, &prefix, |key, value| {
            visit(read(key, value, &Arc::new(topic_of(key)?), now).ok_or_else(bad_row)?)?;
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
