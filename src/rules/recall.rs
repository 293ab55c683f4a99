//! Which claims are quarantined, and the order in which recall gives them (rules 8 and 9).

use std::cmp::Reverse;

use crate::model::time::Millis;
use crate::model::{Kind, Memory, Origin, Quarantine};

/// Every rank from this one on is that of a quarantined claim.
pub(crate) const QUARANTINED: u8 = 0b1000;

/// Lower is better.
pub(crate) fn rank(quarantined: bool, origin: Origin, kind: Kind) -> u8 {
    u8::from(quarantined) * QUARANTINED + origin as u8 * 2 + u8::from(kind == Kind::Inference)
}

/// What can be wrong with a claim, besides its origin.
#[derive(Clone, Copy)]
pub(crate) struct Flaws {
    pub ungrounded: bool,
    pub stale: bool,
    pub expired: bool,
}

pub(crate) fn quarantine(origin: Origin, flaws: Flaws) -> impl Iterator<Item = Quarantine> {
    let reasons = [
        (origin == Origin::Steered, Quarantine::Steered),
        (origin == Origin::Untrusted, Quarantine::Untrusted),
        (flaws.ungrounded, Quarantine::Ungrounded),
        (flaws.stale, Quarantine::Stale),
        (flaws.expired, Quarantine::Expired),
    ];
    reasons.into_iter().filter_map(|(holds, why)| holds.then_some(why))
}

pub(crate) fn is_expired(filed: Millis, lifetime: Option<u64>, now: Millis) -> bool {
    lifetime.is_some_and(|lifetime| now.saturating_sub(filed) >= lifetime)
}

impl Memory {
    pub(crate) fn rank(&self) -> u8 {
        rank(self.quarantined(), self.origin, self.kind)
    }
}

/// The best `limit` of the claims found, in order.
pub(crate) fn best(mut found: Vec<Memory>, clean: bool, limit: usize) -> Vec<Memory> {
    // Filter before the limit, or a flood of quarantined claims would hide a clean one.
    found.retain(|memory| !(clean && memory.quarantined()));
    found.sort_by_key(|memory| (memory.rank(), Reverse((memory.time, memory.position))));
    found.truncate(limit);
    found
}
