//! Counts of what a store holds.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::{Operator, RecordKind};
use crate::model::{Id, Result};

/// Counts over a whole store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The id of the latest event.
    pub head: Id,
    /// The size of the file, if the store has one.
    pub file_bytes: Option<u64>,
    /// The events in the log, by kind.
    pub events: BTreeMap<RecordKind, u64>,
    /// The runs that have not been closed.
    pub open_runs: u64,
    /// The claims that the clean view can return.
    pub clean_claims: u64,
    /// The claims that recall returns with a quarantine flag.
    pub quarantined_claims: u64,
}

impl Operator {
    /// Reads the whole store to count what is in it.
    pub fn stats(&self) -> Result<Stats> {
        self.engine.read(|records| {
            let (mut events, mut open_runs, mut claims) = (BTreeMap::new(), 0, [0, 0]);
            records.each_event(|event| {
                *events.entry(RecordKind::of(&event)).or_default() += 1;
                Ok(())
            })?;
            records.each_run(|run| {
                open_runs += u64::from(run.open);
                Ok(())
            })?;
            records.each_claim(self.engine.clock.now(), |memory| {
                claims[usize::from(memory.quarantined())] += 1;
                Ok(())
            })?;
            let [clean_claims, quarantined_claims] = claims;
            let (head, file_bytes) =
                (records.head()?.id, self.engine.storage.file().and_then(|file| file.file_bytes()));
            Ok(Stats { head, file_bytes, events, open_runs, clean_claims, quarantined_claims })
        })
    }
}
