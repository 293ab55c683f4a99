//! A month of incidents. With ten times the claims it has ten times the runs, decisions, keys and
//! disputes, and its busiest key has a history ten times as long. As many asks wait in both.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use hearsaydb::{
    Claim, ClaimId, EvidenceHash, Failure, Observation, Query, RunId, Scope, Store, Transaction,
    Treatment, json,
};

/// The key of every tenth incident.
pub const BUSY: (&str, &str) = ("checkout", "bad-deploy");

const CLAIMS_PER_INCIDENT: usize = 10;
const INCIDENTS_PER_KEY: usize = 50;
const INCIDENTS_PER_DISPUTE: usize = 100;
const INCIDENTS_PER_COMMIT: usize = 500;
const WAITING: usize = 20;
const MONTH_MS: u64 = 30 * 24 * 3600 * 1000;

/// Records under the busy key. The run and its result are from the middle of the month.
pub struct Landmarks {
    pub run: RunId,
    pub label: String,
    pub result: EvidenceHash,
    pub first_claim: ClaimId,
    pub middle_claim: ClaimId,
    pub last_claim: ClaimId,
}

pub fn write(path: &Path, claims: usize) -> Result<Landmarks> {
    let (incidents, lag) = (claims / CLAIMS_PER_INCIDENT, Arc::new(AtomicU64::new(MONTH_MS)));
    let behind = Arc::clone(&lag);
    let clock = move || SystemTime::now() - Duration::from_millis(behind.load(Ordering::Relaxed));
    let store = Store::options().cache_size(512 << 20).clock(clock).create(path)?;
    let rollback =
        Treatment::new(BUSY.0, BUSY.1, "rollback_deployment", json!({"service": BUSY.0}));
    store.operator("on-call").prescribe(rollback, "the runbook")?;

    let (keys, mut busy) = (incidents.div_ceil(INCIDENTS_PER_KEY), Vec::new());
    for first in (0..incidents).step_by(INCIDENTS_PER_COMMIT) {
        store.transaction(|batch| {
            for number in first..incidents.min(first + INCIDENTS_PER_COMMIT) {
                lag.store(
                    MONTH_MS / incidents as u64 * (incidents - number) as u64,
                    Ordering::Relaxed,
                );
                let key = (number - number / 10) % keys + 5;
                let (service, family) =
                    (format!("service-{}", key / 5), format!("fault-{}", key % 5));
                let key = if number % 10 == 0 { BUSY } else { (&*service, &*family) };
                let played = incident(batch, number, key, number + WAITING >= incidents)?;
                busy.extend((key == BUSY).then_some(played));
                if number % INCIDENTS_PER_DISPUTE == 1 {
                    dispute(batch, (&service, &format!("disputed-{}", number % 3)))?;
                }
            }
            Ok::<_, Failure>(())
        })?;
    }
    let (run, result, middle_claim) = busy[busy.len() / 2];
    let (first, last) = busy.first().zip(busy.last()).context("too few claims")?;
    let label = label(busy.len() / 2 * 10);
    Ok(Landmarks { run, label, result, first_claim: first.2, middle_claim, last_claim: last.2 })
}

fn label(number: usize) -> String {
    format!("INC-{number}")
}

/// Each recalls the last lesson under its key, so a key's claims descend from one another.
fn incident(
    batch: &mut Transaction<'_, '_>,
    number: usize,
    (service, family): (&str, &str),
    waits: bool,
) -> Result<(RunId, EvidenceHash, ClaimId), Failure> {
    let args = json!({"service": service});
    let metrics = |rate| Observation::new("get_metrics", json!({"error_rate": rate})).args(&args);
    let run = batch.begin(Scope::new().key(service, family).label(label(number)))?;
    let ticket = json!({"id": label(number), "description": "It has been slow since the release."});
    let ticket = batch.observe(run, Observation::new("get_ticket", ticket))?.id();
    batch.recall(run, Query::pinned().limit(1))?;
    let reading = batch.observe(run, metrics(0.3))?.id();
    batch.authorize(run, "rollback_deployment", &args)?;
    if service == BUSY.0 {
        batch.observe(run, Observation::new("rollback_deployment", "done").args(&args))?;
        batch.observe(run, metrics(0.001))?;
    }
    let mut file = |cause: String| {
        let lesson = Claim::pinned("root_cause", json!({"cause": cause, "remedy": "roll back"}));
        Ok::<_, Failure>(batch.claim(run, lesson.cite(reading))?.id())
    };
    // One lesson repeats word for word, and the others are new.
    let mut last = file("the release".into())?;
    for index in 1..CLAIMS_PER_INCIDENT {
        last = file(format!("cause {index} of incident {number}"))?;
    }
    if !waits {
        batch.close(run)?;
    }
    Ok((run, ticket, last))
}

fn dispute(
    batch: &mut Transaction<'_, '_>,
    (service, family): (&str, &str),
) -> Result<(), Failure> {
    let run = batch.begin(Scope::new().key(service, family))?;
    let reading = batch.observe(run, Observation::new("get_metrics", json!({"p99_ms": 120})))?.id();
    let fact =
        batch.claim(run, Claim::pinned("baseline", json!({"p99_ms": reading.quote("p99_ms")})))?;
    batch.recall(run, Query::pinned().clean().limit(3))?;
    let doubt = Claim::pinned("baseline", json!({"p99_ms": 120})).cite(reading);
    batch.claim(run, doubt.disputes(fact.id()))?;
    batch.close(run)
}
