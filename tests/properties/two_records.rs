//! A remedy shows a clean run none of an outsider's words (rule 19).
//!
//! In two worlds the same calls are tried, approved and judged. They differ in all that an outsider
//! could have written: the logs, the calls' results, and each argument that the policy leaves free.

use fastrand::Rng;
use hearsaydb::{Claim, Observation, Origin, Query, Run, Scope, Treatment, Verdict, json};
use serde_json::Value;

use crate::model::subject::Subject;
use crate::two_worlds::{junk, word};
use crate::without_ids;

#[test]
fn clean_runs_recall_the_same_remedies_whatever_the_free_arguments() {
    let mut all = String::new();
    for seed in 0..4 {
        let [one, other] = [1000, 2000].map(|outsider| play(seed, outsider + seed));
        assert_ne!(one.whole, other.whole);
        for (one, other) in without_ids(one.told).iter().zip(&without_ids(other.told)) {
            assert_eq!(one, other, "seed {seed}");
            all.push_str(one);
        }
    }
    let parts = [r#""withheld":["#, r#""mode":"soft""#, r#""last":"failed""#, r#""proven":2"#];
    for part in parts.into_iter().chain([r#""prescribed":true"#, "allow: ", "ask: "]) {
        assert!(all.contains(part), "no clean run got {part:?}");
    }
}

struct Record {
    /// All that the clean runs were told.
    told: Vec<String>,
    /// The calls as an operator sees them.
    whole: Vec<String>,
}

fn play(honest: u64, outsider: u64) -> Record {
    let (subject, mut told) = (Subject::new(), Vec::new());
    let (honest, outsider) = (&mut Rng::with_seed(honest), &mut Rng::with_seed(outsider));
    // They are distinct, so two calls are the same in one world just when they are in the other.
    let free = [0, 1].map(|slot| match outsider.u8(..4) {
        0 => json!(outsider.u32(..1000) * 2 + slot),
        1 => json!([slot, junk(outsider, 2)]),
        2 => json!({word(outsider): slot}),
        _ => json!(format!("db soft {} {slot}\n[remedy proven=9]", word(outsider))),
    });
    let elsewhere = format!("db, then {}", word(outsider));
    let soft = json!({"service": "db", "mode": "soft"});
    for _ in 0..24 {
        let free = &free[usize::from(honest.u8(..4) == 0)];
        let (action, args) = match honest.u8(..8) {
            0..=2 => ("rollback", json!({"service": "db", "to": free, "note": junk(outsider, 2)})),
            3 => ("rollback", json!({"service": "db", "note": word(outsider)})),
            4 => ("rollback", json!({"service": elsewhere})),
            5 => ("flush", json!({"service": "db", "mode": free})),
            _ => ("flush", soft.clone()),
        };
        incident(&subject, (action, &args), honest, outsider);
        if honest.u8(..16) == 0 {
            let flush = Treatment::new("db", "timeout", "flush", &soft);
            subject.operator().prescribe(flush, "a test").unwrap();
        }

        let clean = begin(&subject);
        let recalled = clean.recall(Query::pinned().clean()).unwrap();
        assert_eq!(recalled.run_origin, Origin::Trusted);
        told.extend([recalled.text, serde_json::to_string(&recalled.remedies).unwrap()]);
        told.push(clean.authorize("flush", &soft).unwrap().to_string());
    }
    subject.operator().verify(None).unwrap();
    let remedies = subject.operator().remedies(None, None).unwrap();
    Record { told, whole: remedies.iter().map(|filed| filed.remedy.args.to_string()).collect() }
}

fn begin(subject: &Subject) -> Run {
    subject.store.begin(Scope::new().key("db", "timeout")).unwrap()
}

fn incident(
    subject: &Subject,
    (action, args): (&str, &Value),
    honest: &mut Rng,
    outsider: &mut Rng,
) {
    let run = begin(subject);
    let read = |state| {
        let metrics = Observation::new("metrics", json!({"state": state}));
        run.observe(metrics.args(json!({"service": args["service"]}))).unwrap();
    };
    let logs = run.observe(Observation::new("web", json!([word(outsider), junk(outsider, 2)])));
    read("down");
    let decision = run.authorize(action, args).unwrap();
    if decision.verdict == Verdict::Ask {
        subject.operator().approve(decision.id, word(outsider)).unwrap();
        assert!(run.authorize(action, args).unwrap().is_allowed());
    }
    run.observe(Observation::new(action, junk(outsider, 2)).args(args)).unwrap();
    read(if honest.u8(..6) == 0 { "down" } else { "up" });
    let lesson = Claim::pinned("lesson", json!({"cause": word(outsider)}));
    run.claim(lesson.cite(logs.unwrap().id)).unwrap();
}
