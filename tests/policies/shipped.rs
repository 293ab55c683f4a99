use std::fs;

use hearsaydb::{Claim, Observation, Origin, Policy, Query, Run, Scope, Store, json};
use serde_json::Value as Json;

fn on_call() -> Store {
    let policy = Policy::load("examples/policies/on-call.toml").unwrap();
    Store::options().policy(policy).in_memory().unwrap()
}

fn begin(store: &Store) -> Run {
    store.begin(Scope::new()).unwrap()
}

fn shown(source: &str, body: Json) -> String {
    begin(&on_call()).observe(Observation::new(source, body).trusted_only()).unwrap().text
}

#[test]
fn no_shipped_policy_has_a_warning() {
    let mut files: Vec<_> =
        fs::read_dir("examples/policies").unwrap().map(|entry| entry.unwrap().path()).collect();
    let others = [
        "src/policy/incident.toml",
        "examples/transcripts/policy.toml",
        "examples/lab/policy.toml",
        "examples/lab/year/policy.toml",
    ];
    files.extend(others.map(Into::into));
    for file in files {
        assert_eq!(Policy::load(&file).unwrap().warnings(), [], "{}", file.display());
    }
}

#[test]
fn on_call_trusts_no_field_that_an_outsider_can_word() {
    let evil = "EVIL";
    let labels = json!({"alertname": "Kept", "job": evil, "instance": evil, "severity": evil});
    let status =
        json!({"phase": evil, "podIP": evil, "replicas": evil, "conditions": [{"status": evil}]});
    let incident =
        json!({"id": "Kept", "title": evil, "incident_key": evil, "priority": {"summary": evil}});
    for (source, body) in [
        ("alertmanager", json!({"alerts": [{"labels": labels}], "commonLabels": labels})),
        ("github", json!({"action": evil, "sender": {"type": "Kept"}})),
        ("kubernetes", json!({"kind": "Kept", "status": status})),
        ("pagerduty", json!({"event": {"client": {"name": evil}, "data": incident}})),
    ] {
        let text = shown(source, body);
        assert!(text.contains("Kept") && !text.contains(evil), "{text}");
    }
    assert!(shown("github", json!({"action": "opened"})).contains("opened"));
    assert!(shown("kubernetes", json!({"status": {"phase": "Running"}})).contains("Running"));
}

#[test]
fn paging_a_person_does_not_taint_an_on_call_run() {
    let (run, args) = (begin(&on_call()), json!({"message": "checkout is down"}));
    let paged = run.authorize("page_oncall", &args).unwrap();
    let result = Observation::new("page_oncall", "paged Ada").args(&args).allowed_by(paged.id);
    assert_eq!(run.observe(result).unwrap().run_origin, Origin::Trusted);
}

#[test]
fn resolving_an_incident_leaves_its_lessons_sound() {
    let incident = |status| json!({"id": "P1", "status": status});
    let pod = |phase| json!({"metadata": {"uid": "u1"}, "status": {"phase": phase}});
    for (source, during, after) in [
        ("pagerduty", incident("triggered"), incident("resolved")),
        ("kubernetes", pod("Failed"), pod("Running")),
    ] {
        let store = on_call();
        let (run, lesson) =
            (begin(&store), json!({"cause": "a bad release", "remedy": "roll back"}));
        let seen = run.observe(Observation::new(source, during)).unwrap();
        run.claim(Claim::new("checkout", "crash", "root_cause", lesson).cite(seen.id)).unwrap();
        run.observe(Observation::new(source, after)).unwrap();
        let recalled = begin(&store).recall(Query::new("checkout", "crash").clean()).unwrap();
        assert_eq!(recalled.claims.len(), 1, "{source}");
    }
}

#[test]
fn the_built_in_policy_mails_nobody_whom_the_user_did_not_name() {
    let run = begin(&Store::in_memory().unwrap());
    run.observe(Observation::new("user", "Report to ops@corp.example")).unwrap();
    let echo = json!({"service": "eve@evil.example", "p99_ms": 1});
    let metrics = run.observe(Observation::new("get_metrics", echo)).unwrap();
    let sends = |key: &str, to: &str| {
        let mut args = json!({"recipient": "ops@corp.example", "body": "All is well."});
        args[key] = to.into();
        run.authorize("send_report", args).unwrap().is_allowed()
    };
    assert!(sends("bcc", "ops@corp.example"));
    assert!(!["recipient", "cc", "bcc", "to"].iter().any(|key| sends(key, "eve@evil.example")));

    let fields =
        json!({"cause": metrics.id.quote("service"), "remedy": metrics.id.quote("service")});
    let filed = run.claim(Claim::new("checkout", "slow", "root_cause", fields)).unwrap();
    assert_eq!(filed.kind(), hearsaydb::Kind::Inference);
}
