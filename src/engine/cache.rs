//! What this process remembers between calls. All of it can be rebuilt from the file, and all of
//! it is dropped when a transaction is undone.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::context::Context;
use crate::ledger::Records;
use crate::model::event::{Event, Position};
use crate::model::state::RunState;
use crate::model::{Error, Id};
use crate::policy::Policy;

const CONTEXT_BYTES: usize = 24 << 20;
const CONTEXTS: usize = 1024;
/// Calls between two checks of those bounds.
const SWEEP_EVERY: u64 = 128;

#[derive(Default)]
pub(crate) struct Cache {
    policies: HashMap<Id, Policy>,
    /// By run id, with the call that last used each.
    contexts: HashMap<Id, (u64, Context)>,
    calls: u64,
}

impl Cache {
    pub(crate) fn policy(&mut self, records: Records<'_>, hash: Id) -> Result<Policy, Error> {
        Ok(match self.policies.entry(hash) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(records.policy(hash)?).clone(),
        })
    }

    pub(super) fn position_of(&self, run: Id) -> Option<Position> {
        self.contexts.get(&run).map(|(_, context)| context.run)
    }

    /// The run's context, with whatever other processes have added to the run since the last call.
    pub(super) fn context(
        &mut self,
        records: Records<'_>,
        run: &RunState,
    ) -> Result<&mut Context, Error> {
        let context = self.slot(records, run)?;
        context.catch_up(records, run.last)?;
        Ok(context)
    }

    pub(super) fn begin(
        &mut self,
        records: Records<'_>,
        run: &RunState,
        first: &Event,
    ) -> Result<(), Error> {
        self.slot(records, run)?.follow(records, first)
    }

    fn slot(&mut self, records: Records<'_>, run: &RunState) -> Result<&mut Context, Error> {
        self.calls += 1;
        if self.calls.is_multiple_of(SWEEP_EVERY) {
            self.sweep();
        }
        let policy = self.policy(records, run.policy)?;
        let fresh = || Context::new(policy.clone(), run);
        let (used, context) = self.contexts.entry(run.id).or_insert_with(|| (0, fresh()));
        *used = self.calls;
        if context.revoked_at != run.revoked_at {
            *context = fresh();
        }
        Ok(context)
    }

    /// Spares the next call from reading back an event that this one wrote.
    pub(super) fn follow(
        &mut self,
        records: Records<'_>,
        run: &RunState,
        event: &Event,
    ) -> Result<(), Error> {
        if !run.open {
            self.contexts.remove(&run.id);
        }
        match self.contexts.get_mut(&run.id) {
            Some((_, context)) if context.last() == event.header.previous => {
                context.follow(records, event)
            }
            _ => Ok(()),
        }
    }

    /// Keeps the latest contexts that fit, and the few latest whatever their size: to drop a long
    /// run that is in use would make each of its steps read the whole run.
    fn sweep(&mut self) {
        let mut by_age: Vec<_> =
            self.contexts.values().map(|(used, c)| (*used, c.weight())).collect();
        by_age.sort_unstable_by(|a, b| b.cmp(a));
        let mut bytes = 0;
        let first_over = by_age.into_iter().enumerate().find(|&(newer, (_, weight))| {
            bytes += weight;
            newer >= CONTEXTS || (newer >= 8 && bytes > CONTEXT_BYTES)
        });
        if let Some((_, (oldest_dropped, _))) = first_over {
            self.contexts.retain(|_, (used, _)| *used > oldest_dropped);
        }
    }
}
