//! Rule 18, and the names that a policy lists.

use crate::on_call::*;

const KEYS: &str = r#"
    [keys]
    services = { checkout = ["checkout-api"], billing = [] }
    fault_families = { timeout = ["DbTimeout"], crash = [] }
    from = { reading = "alert", service = "service", field = "name" }"#;

fn with_keys() -> String {
    format!("{ON_CALL}{KEYS}")
}

fn families(world: &World) -> Vec<String> {
    let remedies = world.operator.remedies(None, None).unwrap();
    remedies.into_iter().map(|filed| filed.fault_family).collect()
}

#[test]
fn rule_18_children_and_restarts_keep_the_pinned_key() {
    let world = World::on_call();
    let run = world.pinned();
    let filed = run.claim(Claim::pinned("cause", json!({"text": "load"})).cite(run.read(ILL)));
    assert_eq!(world.visible(), [filed.unwrap().id()]);
    let other = run.child(Scope::new().key("checkout", "crash"));
    assert_eq!(refused(other), RefusalCode::ScopeWidened);
    for heir in [run.child(Scope::new()).unwrap(), run.restart().unwrap().run] {
        assert_eq!(ids(&heir.recall(Query::pinned()).unwrap().claims), world.visible());
    }
    assert_eq!(refused(world.clean().recall(Query::pinned())), RefusalCode::Malformed);
    let half = r#"{"op": "begin", "service": "checkout"}"#.parse::<Request>();
    assert_eq!(refused(world.store.execute(half.unwrap())), RefusalCode::Malformed);
}

#[test]
fn rule_18_a_key_that_the_model_typed_counts_for_nothing() {
    let world = World::on_call();
    world.prove();
    let run = world.tainted();
    run.read(ILL);
    assert_eq!(run.recall_all().remedies[0].proven, 2);
    assert_eq!(run.ask("rollback", checkout()).reasons[1].code, ReasonCode::NoRemedy);
    world.allow(&run);
    run.done();
    run.read(WELL);
    assert_eq!(world.counts(), [2, 0, 0]);
}

#[test]
fn rule_18_a_fresh_trusted_reading_of_the_same_service_gives_the_key() {
    let after = |args: Json, body: Json, wait| {
        let world = World::under(&with_keys());
        let run = world.clean();
        run.call("alert", args, body);
        world.pass(wait);
        world.allow(&run);
        // The key was fixed when the call was allowed.
        run.call("alert", checkout(), json!({"name": "crash"}));
        families(&world)
    };
    assert_eq!(after(checkout(), json!({"name": "dbtimeout"}), 0), ["timeout"]);
    assert!(after(checkout(), json!({"name": "timeout"}), 6 * MINUTE).is_empty());
    assert!(after(checkout(), json!({"name": "unlisted"}), 0).is_empty());
    assert!(after(json!({"service": "billing"}), json!({"name": "timeout"}), 0).is_empty());
    let tuned = json!({"service": "checkout", "filter": "timeout"});
    assert!(after(tuned, json!({"name": "timeout"}), 0).is_empty());
}

#[test]
fn rule_18_a_pin_comes_before_a_reading() {
    let world = World::under(&with_keys());
    let run = world.pinned();
    run.call("alert", checkout(), json!({"name": "crash"}));
    world.allow(&run);
    assert_eq!(families(&world), ["timeout"]);
}

#[test]
fn rule_8_other_spellings_find_what_was_filed_under_them_earlier() {
    let world = World::on_call();
    let early = world.store.begin(Scope::new().key("Checkout-API", "DbTimeout")).unwrap();
    let lesson = Claim::pinned("cause", json!({"text": "load"})).cite(early.read(ILL));
    let lesson = early.claim(lesson).unwrap();
    early.poison();
    world.allow(&early);
    early.done();
    early.read(WELL);
    assert!(world.visible().is_empty());
    world.treat(WELL);

    world.change_policy(&with_keys());
    assert_eq!(world.visible(), [lesson.id()]);
    assert_eq!((world.counts(), world.recalled().len()), ([2, 0, 0], 1));
    assert!(world.is_open());
    for near in [Query::new("checkout", "timeouts"), Query::new("check", "timeout")] {
        assert_eq!(refused(world.clean().recall(near)), RefusalCode::UnknownKey);
    }
}

#[test]
fn rule_10_a_scopes_service_bounds_what_the_run_recalls_and_files() {
    let world = World::under(&with_keys());
    let within = |name| world.store.begin(Scope::new().resource("Service", [name])).unwrap();
    let (inside, outside) = (within("checkout-api"), within("billing"));
    let lesson = inside.infer("load");
    assert_eq!(ids(&inside.recall_all().claims), [lesson.id()]);
    assert_eq!(refused(outside.recall(query())), RefusalCode::OutOfScope);
    let filed = outside.claim(cause("load").cite(outside.metrics()));
    assert_eq!(refused(filed), RefusalCode::OutOfScope);
}

#[test]
fn rule_10_a_listed_argument_that_the_scope_bounds_cannot_be_left_out() {
    let world = World::on_call();
    let run = world.store.begin(Scope::new().resource("zone", ["east"])).unwrap();
    assert!(run.may("scale", json!({"name": "a", "zone": "east"})));
    assert_eq!(run.judge("scale", json!({"name": "a"})), (Deny, ReasonCode::OutOfScope));
    assert!(run.may("rollback", checkout()));
}

#[test]
fn rule_10_a_services_listed_spellings_share_one_count() {
    let world = World::under(&format!(
        "{POLICY}\n[keys]\nservices = {{ checkout = [\"prod/shop\", \"till\"] }}"
    ));
    let run = world.clean();
    let notify = |to| run.may("notify", json!({"to": to}));
    assert_eq!(
        ["prod/shop", "Till.", "checkout", "billing"].map(notify),
        [true, true, false, true]
    );
}

#[test]
fn rule_20_a_failure_or_a_withdrawal_counts_under_every_spelling_for_good() {
    let endings: [fn(&World); 2] = [
        |world| drop(world.operator.erase(world.treat(ILL).0.id(), "a test").unwrap()),
        |world| _ = world.operator.withdraw(treatment(checkout()), "a test").unwrap(),
    ];
    for end in endings {
        let world = World::on_call();
        let early = Treatment::new("checkout-api", "timeout", "rollback", checkout());
        world.operator.prescribe(early, "the runbook").unwrap();
        let old = world.store.begin(Scope::new().key("checkout-api", "timeout")).unwrap();
        old.poison();
        world.change_policy(&with_keys());
        assert!(world.is_open());
        end(&world);
        assert!(!world.is_open() && !old.may("rollback", checkout()));
    }
}
