//! What follows from the log for one run, and for one event.

use serde::{Deserialize, Serialize};

use crate::model::event::Position;
use crate::model::{Id, Origin};

/// The state of a run: the one row that is rewritten as the run goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunState {
    pub position: Position,
    pub id: Id,
    pub tenant: String,
    pub policy: Id,
    /// The first run of its children and restarts, which share one count of uses.
    pub family: Position,
    pub parent: Option<Position>,
    pub origin: Origin,
    pub open: bool,
    /// An ungrounded amount or identifier fails it.
    pub strict: bool,
    pub failed: bool,
    pub last: Position,
    /// The latest revocation or erasure that reached it.
    pub revoked_at: Option<Position>,
}

/// What later events have done to an event. Most events have no marks, and then no row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub revoked: bool,
    /// Its run had seen something that has since been revoked.
    pub reached: bool,
    pub erased: bool,
    pub stale: bool,
    pub endorsed: bool,
    /// An `ask` that was approved, or an `allow` that an observation has named.
    pub answered: bool,
    /// The number of unrevoked claims that supersede it.
    pub superseded: u32,
}

impl Marks {
    /// Whether it is for the operator's eyes only.
    pub(crate) fn is_hidden(&self) -> bool {
        self.revoked || self.superseded > 0
    }
}
