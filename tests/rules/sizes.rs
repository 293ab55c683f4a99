//! Input past a limit is refused quickly, and stores nothing.

use hearsaydb::limits::*;
use serde::{Serialize, Serializer};

use crate::world::*;
use RefusalCode::{Malformed, TooDeep, TooLarge};

struct Nested(usize);

impl Serialize for Nested {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq((self.0 > 1).then(|| Nested(self.0 - 1)))
    }
}

struct Endless;

impl Serialize for Endless {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(std::iter::repeat("x".repeat(1000)))
    }
}

#[test]
fn what_is_just_within_a_limit_is_stored_whole() {
    let world = World::new();
    let run = world.clean();
    let deep = run.observe(Observation::new("metrics", Nested(NESTING))).unwrap();
    assert_eq!(
        world.operator.show(deep.id).unwrap().details["body"].to_string().len(),
        2 * NESTING
    );
    let large =
        run.observe(Observation::new("metrics", "x".repeat(OBSERVATION_BYTES - 2))).unwrap();
    assert!(large.text.len() > OBSERVATION_BYTES);
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let world = World::new();
    let (run, long) = (world.clean(), "x".repeat(NAME_BYTES + 1));
    let seen = run.see("metrics", json!("x".repeat(CLAIM_BYTES))).id;
    let observe = |observation| refused(run.observe(observation));
    let many =
        (0..=EVIDENCE).fold(cause("x"), |claim, n| claim.cite(cast::<Id>(format!("{n:064}"))));
    let head = world.head();
    for (row, (code, expected)) in [
        (observe(Observation::new("metrics", Nested(NESTING + 1))), TooDeep),
        (observe(Observation::new("metrics", Nested(usize::MAX))), TooDeep),
        (observe(Observation::new("metrics", Endless)), TooLarge),
        (observe(Observation::new(&long, 1)), TooLarge),
        (observe(Observation::new("", 1)), Malformed),
        (observe(Observation::new("metrics", 1).args([1])), Malformed),
        (refused(run.authorize("page", Endless)), TooLarge),
        (refused(run.authorize(&long, ())), TooLarge),
        (refused(run.claim(many)), TooLarge),
        (refused(run.claim(claim("cause", json!({"text": seen.quote("")})))), TooLarge),
        (refused(run.recall(query().limit(RECALL + 1))), TooLarge),
        (refused(run.ground(&"x".repeat(TEXT_BYTES + 1))), TooLarge),
        (refused(world.store.begin(Scope::new().tenant(&long))), TooLarge),
        (refused(world.store.begin(Scope::new().constraint("x".repeat(SCOPE_BYTES)))), TooLarge),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(code, expected, "row {row}");
    }
    assert_eq!(world.head(), head);
}

#[test]
fn child_runs_nest_only_so_deep() {
    let world = World::new();
    let deepest = (0..RUN_DEPTH).fold(world.clean(), |run, _| run.child(Scope::new()).unwrap());
    assert_eq!(refused(deepest.child(Scope::new())), TooLarge);
}
