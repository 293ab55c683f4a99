//! The work on HearsayDB, through the public API and with its defaults.

use std::path::Path;

use hearsaydb::{Claim, EvidenceHash, Failure, Observation, Query, Run, Scope, Store};

use crate::data::{CLAIMS_PER_RUN, Item, Key, POLICY};

pub fn open(path: &Path) -> Store {
    Store::options().policy(POLICY.parse().unwrap()).open_or_create(path).unwrap()
}

pub fn observation(item: &Item) -> Observation {
    Observation::new(item.source, &item.body).args(item.args())
}

pub fn claim(item: &Item, evidence: EvidenceHash) -> Claim {
    Claim::new(&item.key.service, &item.key.fault_family, "root_cause", &item.fields).cite(evidence)
}

pub fn query(key: &Key) -> Query {
    Query::new(&key.service, &key.fault_family)
}

pub fn load(store: &Store, items: &[Item]) {
    let work = store.transaction(|tx| {
        items.chunks(CLAIMS_PER_RUN).try_for_each(|items| {
            let run = tx.begin(Scope::new())?;
            for item in items {
                let seen = tx.observe(run, observation(item))?;
                tx.claim(run, claim(item, seen.id()))?;
            }
            tx.close(run)
        })
    });
    work.unwrap();
}

/// A run that has observed each item.
pub fn prepare(store: &Store, items: &[Item]) -> (Run, Vec<EvidenceHash>) {
    let work = store.transaction(|tx| {
        let run = tx.begin(Scope::new())?;
        let seen = items.iter().map(|item| Ok(tx.observe(run, observation(item))?.id()));
        Ok::<_, Failure>((run, seen.collect::<Result<_, Failure>>()?))
    });
    let (run, seen) = work.unwrap();
    (store.resume(run).unwrap(), seen)
}

pub fn file_claims(run: &Run, items: &[Item], seen: &[EvidenceHash]) {
    for (item, evidence) in items.iter().zip(seen) {
        run.claim(claim(item, *evidence)).unwrap();
    }
}

/// Begin, an observation of each item, recall, claim, decision.
pub fn incident(store: &Store, items: &[Item]) {
    let run = store.begin(Scope::new()).unwrap();
    let seen: Vec<_> =
        items.iter().map(|item| run.observe(observation(item)).unwrap().id).collect();
    run.recall(query(&items[0].key)).unwrap();
    run.claim(claim(&items[0], seen[0])).unwrap();
    let _ = run.authorize("failover_database", items[0].args()).unwrap();
}

/// The same in three commits, as a host sends it between the turns of its model.
pub fn incident_in_batches(store: &Store, items: &[Item]) {
    let alert = store.transaction(|tx| {
        let run = tx.begin(Scope::new())?;
        Ok::<_, Failure>((run, tx.observe(run, observation(&items[0]))?.id()))
    });
    let (run, alert) = alert.unwrap();
    let reads = store.transaction(|tx| {
        items[1..].iter().try_for_each(|item| tx.observe(run, observation(item)).map(drop))?;
        tx.recall(run, query(&items[0].key))
    });
    reads.unwrap().committed().unwrap();
    let outcome = store.transaction(|tx| {
        tx.claim(run, claim(&items[0], alert))?;
        tx.authorize(run, "failover_database", items[0].args())
    });
    let _ = outcome.unwrap().committed().unwrap();
}
