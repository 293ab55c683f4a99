//! A policy is refused with a printable message, or else a store works under it.
#![no_main]

use hearsaydb::{Claim, Failure, Observation, Policy, Result, Scope, Store, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<Policy>() {
        Ok(policy) => exercise(&policy).unwrap(),
        Err(refusal) => {
            let message = refusal.to_string();
            assert!(!message.contains(|c: char| c.is_control() && c != '\n'), "{message:?}");
        }
    }
});

fn exercise(policy: &Policy) -> Result<()> {
    for warning in policy.warnings() {
        assert!(!warning.message.contains(char::is_control), "{warning:?}");
    }
    assert!(policy.diff(policy).is_empty());
    let _ = (policy.diff(&Policy::default()), Policy::default().diff(policy));
    let store = Store::options().policy(policy.clone()).in_memory()?;
    let run = store.begin(Scope::new().resource("customer", ["a"]))?;
    let args = json!({"id": "a", "to": ["a", "https://example.com/a"], "cents": 180});
    let body = json!({"id": "a", "cents": 180, "items": [{"id": 1.5}, null], "up": false});
    for source in policy.sources() {
        let seen = run.observe(Observation::new(source, &body).args(json!({"id": "a"})));
        let Some(seen) = accepted(seen)? else { continue };
        for name in policy.claim_types() {
            assert!(policy.claim_schema(name).is_some());
            accepted(run.claim(Claim::new(
                "db",
                "timeout",
                name,
                json!({"id": seen.id.quote("id")}),
            )))?;
        }
    }
    for action in policy.actions().flat_map(|action| [action; 2]) {
        let decision = accepted(run.authorize(action, &args))?;
        assert!(decision.is_none_or(|decision| !decision.reasons.is_empty()));
    }
    run.restart()?;
    store.operator("fuzzer").verify(None).map(drop)
}

fn accepted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Failure::Refused(_)) => Ok(None),
        other => other.map(Some),
    }
}
