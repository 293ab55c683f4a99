//! Random batches on long runs, from two hosts whose guesses the other keeps outdating.

use std::time::{Duration, SystemTime};

use serde_json::Value as Json;

use crate::support::*;

const RUNS: usize = 3;

fn part(random: &mut fastrand::Rng, runs: &[Run], seen: &[EvidenceHash]) -> Json {
    let (index, n) = (random.usize(..RUNS), random.u8(..3));
    let (service, to) = (json!({"service": "checkout"}), json!({"to": format!("u{n}@b.example")}));
    let mut part = match random.u8(..11) {
        0 => {
            json!({"op": "observe", "source": "metrics", "args": service, "body": {"errors": n * 5}})
        }
        1 => json!({"op": "observe", "source": "ticket", "body": to}),
        2 => json!({"op": "observe", "source": "rollback", "args": service, "body": "done"}),
        3 | 4 => json!({"op": "recall", "limit": 3}),
        5 => json!({"op": "ground", "text": format!("I wrote to u{n}@b.example.")}),
        6 | 7 => json!({"op": "claim", "type": "cause", "evidence": [seen[index]],
            "fields": {"text": format!("u{n}@b.example")}}),
        8 => json!({"op": "authorize", "action": "rollback", "args": service}),
        _ => {
            json!({"op": "authorize", "action": (["mail", "page", "alert"][random.usize(..3)]), "args": to})
        }
    };
    part["run"] = json!(runs[index].id());
    part
}

/// Each reply, without its ids, which are salted.
fn replies(hosts: &[Store; 2], seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let root = pinned(&hosts[0]);
    let runs = [root.child(Scope::new()).unwrap(), pinned(&hosts[0]), root];
    let long = Observation::new("user", "and so on ".repeat(4000));
    let seen = runs.each_ref().map(|run| run.observe(long.clone()).unwrap().id);
    let reply = |step: usize| {
        let host = &hosts[random.usize(..2)];
        if step == 40 {
            host.operator("test").revoke(Target::id(seen[1]), "a test").unwrap();
        }
        let parts = Vec::from_iter((0..random.u8(1..6)).map(|_| part(&mut random, &runs, &seen)));
        let reply = host.execute(request(json!({"op": "batch", "requests": parts})));
        let text = reply.map_or_else(|failure| failure.code().into(), |reply| reply.to_string());
        let pieces = text.split(|c: char| !c.is_ascii_alphanumeric());
        Vec::from_iter(pieces.filter(|piece| piece.len() != 64)).join(" ")
    };
    (0..60).map(reply).collect()
}

#[test]
fn a_batch_gets_the_answers_that_a_file_would_give() {
    let Some(server) = Server::shared() else { return };
    let now = || SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    let options = Store::options().policy(POLICY.parse().unwrap()).clock(now);
    for seed in 0..2 {
        let (url, file) = (server.address().url(), options.in_memory().unwrap());
        let hosts = [options.create(&url).unwrap(), options.open(&url).unwrap()];
        let expected = replies(&[file.clone(), file], seed);
        assert!(expected.iter().filter(|reply| reply.contains("replies")).count() > 40);
        for (given, expected) in replies(&hosts, seed).iter().zip(&expected) {
            assert_eq!(given, expected, "seed {seed}");
        }
        hosts[0].operator("test").verify(None).unwrap();
    }
}
