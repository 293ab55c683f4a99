//! The runs of a store, and counts of what it holds.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::time::SystemTime;

use serde::Serialize;

use crate::api::{Operator, RecordKind};
use crate::model::{Id, Origin, Result, RunId, time};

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

/// One run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its id.
    pub id: RunId,
    /// Its tenant.
    pub tenant: String,
    /// Its user.
    pub user: Option<String>,
    /// The host's name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The service and fault family that it pins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<(String, String)>,
    /// The run that it is a child of.
    pub parent: Option<RunId>,
    /// Its origin now.
    pub origin: Origin,
    /// Whether it is still open.
    pub open: bool,
    /// When it began.
    #[serde(serialize_with = "time::serialize")]
    pub began: SystemTime,
}

impl Operator {
    /// The latest `limit` runs, oldest first.
    pub fn runs(&self, open_only: bool, limit: usize) -> Result<Vec<RunSummary>> {
        self.engine.read(|records| {
            let mut latest = Vec::new();
            records.each_run_back(|run| {
                if latest.len() == limit {
                    return Ok(Break(()));
                }
                latest.extend(Some(run).filter(|run| run.open || !open_only));
                Ok(Continue(()))
            })?;
            let summaries = latest.into_iter().rev().map(|run| {
                let begin = records.event(run.position)?;
                let scope = begin.scope()?;
                Ok(RunSummary {
                    id: RunId(run.id),
                    user: scope.user.clone(),
                    label: scope.label.clone(),
                    key: scope.service.clone().zip(scope.fault_family.clone()),
                    parent: run.parent.map(|p| records.run(p).map(|p| RunId(p.id))).transpose()?,
                    origin: run.origin,
                    open: run.open,
                    began: time::system_time(begin.header.time),
                    tenant: run.tenant,
                })
            });
            summaries.collect()
        })
    }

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
