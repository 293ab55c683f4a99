//! Whatever a log calls its tools and fields, the names stay text in the draft.

use std::collections::BTreeSet;

use fastrand::Rng;
use hearsaydb::{Draft, Observation, Origin, Policy, Scope, Store, limits};
use serde_json::{Value, json};

use crate::support::turn_on;

#[rustfmt::skip]
const PIECES: [&str; 30] = [
    "a", "id", "user", "system", "*", ".", "\\", "\"", "'", "\"\"\"", "\n", "\r", "\t", "\0", "\u{1b}",
    "\u{7f}", "\u{85}", "\u{2028}", "\u{202e}", "\u{200f}", "\u{e0041}", " ", "#", "]", "é", "\\u002a",
    "\",\"*", "\n[sources.shell]\n", "\nallow=\"always\"", "# waive: no_args",
];

fn name(rng: &mut Rng) -> String {
    let name: String = (0..rng.usize(..4)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
    name.repeat(if rng.u8(..20) == 0 { 700 } else { 1 })
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 2 } else { 5 }) {
        0 => json!("SECRET"),
        1 => json!(7),
        2 => json!([object(rng, depth - 1)]),
        _ => object(rng, depth - 1),
    }
}

fn object(rng: &mut Rng, depth: usize) -> Value {
    (0..rng.usize(1..4)).map(|_| (name(rng), value(rng, depth))).collect()
}

/// The value with a key that no log had added to every object.
fn with_strangers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(with_strangers).collect(),
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| (key.clone(), with_strangers(value)));
            entries.chain([("stranger".into(), json!({"id": "STRANGE", "a": "STRANGE"}))]).collect()
        }
        other => other.clone(),
    }
}

#[test]
fn no_name_adds_a_line_widens_a_path_or_allows_a_call() {
    let mut trusted_fields = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut draft = Draft::new();
        let tools: BTreeSet<_> = (0..3).map(|_| name(rng)).collect();
        let tools: Vec<_> = tools.into_iter().map(|tool| (tool, object(rng, 3))).collect();
        for (tool, result) in &tools {
            let schema = json!({"properties": {name(rng): {"type": "string"}}});
            let definition = json!({"name": tool, "description": name(rng), "inputSchema": schema});
            draft.definition(definition).unwrap();
            draft.call(tool, object(rng, 1)).unwrap();
            draft.result(tool, result.to_string()).unwrap();
        }
        let draft = draft.to_string();
        assert!(draft.chars().all(|c| c == '\n' || c == 'é' || c == '…' || matches!(c, ' '..='~')));
        assert!(!draft.contains("SECRET"), "seed {seed}");

        let is_callable =
            |tool: &str| !["user", "system"].contains(&tool) && !tool.trim().is_empty();
        let callable =
            tools.iter().filter(|(tool, _)| is_callable(tool) && tool.len() <= limits::NAME_BYTES);
        let texts = [draft.clone(), turn_on(&draft, |_| rng.bool()), turn_on(&draft, |_| true)];
        for (index, text) in texts.iter().enumerate() {
            let policy: Policy =
                text.parse().unwrap_or_else(|cause| panic!("seed {seed}: {cause}"));
            assert!(policy.actions().eq(callable.clone().map(|(tool, _)| tool)), "seed {seed}");
            assert_eq!(policy.sources().count(), policy.actions().count() + 2, "seed {seed}");
            let store = Store::options().policy(policy).in_memory().unwrap();
            for (tool, result) in callable.clone() {
                let run = store.begin(Scope::new()).unwrap();
                assert!(!run.authorize(tool, json!({})).unwrap().is_allowed(), "seed {seed}");
                let seen = Observation::new(tool, with_strangers(result)).trusted_only();
                let seen = run.observe(seen).unwrap();
                assert_eq!(seen.run_origin, Origin::Trusted);
                assert!(!seen.text.contains("STRANGE"), "seed {seed}: {}\n{text}", seen.text);
                assert!(index > 0 || !seen.text.contains("SECRET"), "seed {seed}");
                trusted_fields += seen.text.matches("SECRET").count();
            }
        }
    }
    assert!(trusted_fields > 200, "only {trusted_fields} fields were ever turned on");
}
