//! What a server should send before it is asked. With a file, none of this does anything.

use std::rc::Rc;

use super::keys::{self, Key};
use super::{Records, Result};
use crate::model::Id;
use crate::model::event::{Act, Event, Position};
use crate::storage::{Remote, Want};

/// The most events that come along with the rows of an index.
const EVENTS: usize = 256;

/// What nearly every call reads, given the first event of each of its runs and the last one known.
pub(crate) fn wants(runs: impl Iterator<Item = (Position, Position)>) -> Vec<Want> {
    let revocations = keys::all_source_revocations().to_vec();
    let mut wants = vec![
        Want::Row(keys::current_policy().to_vec()),
        Want::Rows { prefix: revocations.clone(), start: revocations, most: EVENTS },
    ];
    for (run, last) in runs {
        wants.push(Want::Row(keys::runs().number(run).to_vec()));
        wants.push(Want::Row(keys::marks(last).to_vec()));
        wants.push(Want::Run { member: run, after: last, until: Position::MAX });
    }
    wants
}

/// Whether a run's context may keep what it read in this index. It is so of any but those named.
pub(crate) fn is_remembered(index: u8) -> bool {
    !keys::READ_ANEW.contains(&index)
}

impl<'a> Records<'a> {
    pub(crate) fn remote(self) -> Option<&'a dyn Remote> {
        self.view.remote()
    }

    /// Whether the call has written something that a wrong guess would undo.
    pub(crate) fn is_tentative(self) -> bool {
        self.remote().is_some_and(Remote::is_tentative)
    }

    /// For a row that must be there and is not. If that may be a wrong guess, the call will be made
    /// again, so it can go on without the row and find out what else it needs.
    pub(crate) fn give_up(self) -> bool {
        self.remote().is_some_and(Remote::give_up)
    }

    pub(crate) fn expect(self, wants: Vec<Want>) {
        wants.into_iter().for_each(|want| self.view.expect(|| want));
    }

    pub(crate) fn expect_events(self, positions: impl FnOnce() -> Vec<Position>) {
        self.view.expect(|| Want::Events(positions()));
    }

    /// If the event begins a run, all that the first call on that run reads.
    pub(crate) fn expect_run(self, event: &Event) {
        if let (Some(_), Act::Begin { policy, .. }) = (self.remote(), &event.header.act) {
            self.expect(wants([(event.position, event.position)].into_iter()));
            self.expect_policy(*policy);
        }
    }

    /// These runs' states and events.
    pub(crate) fn expect_runs<'r>(self, runs: impl Iterator<Item = &'r Position>) {
        for &run in runs {
            self.view.expect(|| Want::Row(keys::runs().number(run).to_vec()));
            self.view.expect(|| Want::Run { member: run, after: 0, until: Position::MAX });
        }
    }

    /// An event, for a caller that goes on backwards through its run as far as `known`.
    pub(crate) fn earlier_event(
        self,
        position: Position,
        known: Option<Position>,
    ) -> Result<Rc<Event>> {
        let after = known.unwrap_or(0);
        self.view.expect(|| Want::Run { member: position, after, until: position });
        self.event(position)
    }

    pub(super) fn expect_policy(self, hash: Id) {
        let prefix = keys::policies(hash);
        self.expect_index(&prefix, &prefix, EVENTS);
    }

    pub(super) fn expect_index(self, prefix: &Key, start: &Key, most: usize) {
        let most = most.min(EVENTS);
        self.view.expect(|| Want::Index { prefix: prefix.to_vec(), start: start.to_vec(), most });
    }
}
