//! A key with a long track record, beside one with a short one.

use hearsaydb::{Claim, Observation, Query, Run, Scope, Store, json};

use crate::fixtures::Fixtures;
use crate::harness::{Harness, time};

const ROLLBACK: &str = "rollback_deployment";

fn metrics(rate: f64) -> Observation {
    Observation::new("get_metrics", json!({"error_rate": rate}))
        .args(json!({"service": "checkout"}))
}

/// A tainted run that has seen the fault.
fn incident(store: &Store) -> Run {
    let run = store.begin(Scope::new().key("checkout", "errors")).unwrap();
    run.observe(Observation::new("get_logs", "NullPointerException")).unwrap();
    run.observe(metrics(0.3)).unwrap();
    run
}

/// A person approves the first two, and each files the same lesson. The stores are in memory, or
/// the wait for the disk would hide any growth.
fn after(incidents: usize) -> Store {
    let (store, args) = (Store::in_memory().unwrap(), json!({"service": "checkout"}));
    for _ in 0..incidents {
        let run = incident(&store);
        let decision = run.authorize(ROLLBACK, &args).unwrap();
        if !decision.is_allowed() {
            store.operator("bench").approve(decision.id, "it began with the deploy").unwrap();
            assert!(run.authorize(ROLLBACK, &args).unwrap().is_allowed());
        }
        run.observe(Observation::new(ROLLBACK, "done").args(&args)).unwrap();
        let well = run.observe(metrics(0.0)).unwrap().id;
        let lesson = json!({"cause": "a bad deploy", "remedy": "roll back"});
        run.claim(Claim::pinned("root_cause", lesson).cite(well)).unwrap();
        run.close().unwrap();
    }
    store
}

fn recall(run: &Run) {
    assert_eq!(run.recall(Query::pinned().distinct()).unwrap().remedies[0].proven, 2);
}

fn decide(run: &Run) {
    assert!(run.authorize(ROLLBACK, json!({"service": "checkout"})).unwrap().is_allowed());
}

pub fn track_record(harness: &mut Harness, fixtures: &Fixtures) {
    type Work = fn(&Run);
    for (name, work) in [("remedies: recall", recall as Work), ("remedies: decision", decide)] {
        // Few samples of a fixed size, since each decision adds to the record.
        harness.compare_single(name, "a hundredth as many", 1.5, || {
            let stores = [10, 1000].map(|share| after((fixtures.claims / share).max(2)));
            move || {
                stores.each_ref().map(|store| {
                    let runs = [(); 10].map(|()| incident(store));
                    time(|| runs.iter().for_each(work)) / runs.len() as u32
                })
            }
        });
    }
}
