//! Many conversations, and long inputs, each beside fewer or shorter ones.

use std::time::Duration;

use hearsaydb::{Observation, Run, Scope, Store, json};

use crate::fixtures::Fixtures;
use crate::harness::{Harness, time};
use crate::ours;

fn logs(bytes: usize, random: &mut fastrand::Rng) -> String {
    let line = |_| {
        let (pod, request, took) = (random.u64(..1 << 36), random.u64(..), random.u32(..4096));
        format!("WARN checkout-{pod:x} req={request:016x} took {took}ms\n")
    };
    (0..bytes / 55).map(line).collect()
}

fn step(run: &Run) {
    run.observe(Observation::new("get_metrics", json!({"p99_ms": 41}))).unwrap();
    run.ground("It took 41ms.").unwrap();
    assert!(!run.authorize("archive", json!({"ids": ["a1"]})).unwrap().is_allowed());
}

pub fn conversations(harness: &mut Harness, fixtures: &Fixtures) {
    harness.compare("conversations", "8 of them", Some(1.5), || {
        let mut random = fastrand::Rng::with_seed(10);
        let mut sides = [128, 8].map(|count| {
            let store = ours::open(&fixtures.path(&format!("conversations-{count}.hearsay")));
            let begin = |_| {
                let run = store.begin(Scope::new()).unwrap();
                run.observe(Observation::new("get_logs", logs(fixtures.claims, &mut random)))
                    .unwrap();
                step(&run);
                run
            };
            Vec::from_iter((0..count).map(begin)).into_iter().cycle()
        });
        move |count| {
            sides
                .each_mut()
                .map(|runs| time(|| runs.take(count as usize).for_each(|run| step(&run))))
        }
    });
}

/// In memory, so that no wait for the disk hides the work.
fn store() -> Store {
    Store::options().policy(crate::data::POLICY.parse().unwrap()).in_memory().unwrap()
}

pub fn long(harness: &mut Harness, fixtures: &Fixtures) {
    let size = fixtures.claims;
    harness.compare_single("summary", "a tenth as long", 12.0, || {
        let summary = |ids: usize| {
            let ids = Vec::from_iter((0..ids).map(|n| (1000 + n % 9000).to_string()));
            let (summary, scope) = (format!("Order ids: {}", ids.join(", ")), Scope::new());
            let run = store().begin(scope.constraint("Never delete the database.")).unwrap();
            time(|| run.compact(&summary).unwrap())
        };
        move || [size * 7 / 10, size * 7 / 100].map(summary)
    });
    harness.compare_single("sourced", "a tenth as many", 3.0, || {
        let ids = Vec::from_iter((0..size * 4 / 10).map(|n| format!("msg-{n:06}")));
        let inbox =
            ids.iter().map(|id| json!({"id": id, "subject": format!("Report {}", &id[4..])}));
        let inbox = Vec::from_iter(inbox);
        move || -> [Duration; 2] {
            [40, 400].map(|one_in| {
                let run = store().begin(Scope::new()).unwrap();
                run.observe(Observation::new("get_inbox", &inbox)).unwrap();
                let archive = |ids: Vec<&String>| {
                    assert!(run.authorize("archive", json!({"ids": ids})).unwrap().is_allowed());
                };
                // The first call indexes the result.
                archive(vec![&ids[1]]);
                time(|| archive(ids.iter().step_by(one_in).collect()))
            })
        }
    });
}
