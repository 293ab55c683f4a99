//! Rules 1 to 3.

use crate::world::*;

#[test]
fn rule_1_the_policy_labels_fields_not_results() {
    let world = World::new();
    for (source, body, origin) in [
        ("ticket", json!({"id": 1, "severity": {"all": ["beneath"]}}), Trusted),
        ("ticket", json!({"items": [{"price": 1}, {"price": 2}]}), Trusted),
        ("ticket", json!({"id": 1, "items": [], "owner": null}), Trusted),
        ("ticket", json!({"id": 1, "note": "x"}), Untrusted),
        ("ticket", json!({"id": 1, "a name is text too": []}), Untrusted),
        ("ticket", json!({"items": [{"price": 1, "name": "x"}]}), Untrusted),
        ("ticket", json!({"owner": "text where an object should be"}), Untrusted),
        ("ticket", json!({"owner.id": 1}), Untrusted),
        ("ticket", json!({"ID": 1}), Untrusted),
        ("ticket", json!("bare text"), Untrusted),
        ("user", json!("bare text"), Trusted),
        ("undeclared", json!({}), Untrusted),
        ("calculator", json!(4), Trusted),
    ] {
        assert_eq!(world.clean().see(source, body.clone()).run_origin, origin, "{source} {body}");
    }
}

#[test]
fn rule_1_a_failed_call_is_untrusted() {
    let world = World::new();
    let failed = || Observation::new("metrics", json!({"error": POISON})).failed();
    assert_eq!(world.clean().observe(failed()).unwrap().run_origin, Untrusted);
    let withheld = world.clean().observe(failed().trusted_only()).unwrap();
    assert_eq!((withheld.run_origin, shown(&withheld.text)), (Trusted, json!({})));
    assert!(withheld.text.contains("call=\"failed\""));
}

#[test]
fn rule_1_a_string_is_read_only_in_its_sources_format() {
    let world = World::new();
    for (source, body, origin) in [
        ("as_json", r#"{"id": 1}"#, Trusted),
        ("as_yaml", "- id: 1\n- id: 2", Trusted),
        ("as_python", "{'id': 1}", Trusted),
        ("as_json", "{'id': 1}", Untrusted),
        ("as_json", r#"{"id": 1} trailing words"#, Untrusted),
        ("as_json", r#"{"id": "words", "id": 1}"#, Untrusted),
        ("as_yaml", "- id: 1\n  note: x", Untrusted),
        ("ticket", r#"{"id": 1}"#, Untrusted),
    ] {
        assert_eq!(world.clean().see(source, body.into()).run_origin, origin, "{source} {body}");
    }
}

#[test]
fn rule_1_text_that_no_field_accounts_for_is_not_shown() {
    let world = World::new();
    let seen = world.clean().see("as_yaml", format!("- id: 1 # {POISON}").into());
    assert_eq!((seen.run_origin, shown(&seen.text)), (Trusted, json!([{"id": 1}])));
}

#[test]
fn rule_1_a_computed_field_has_the_callers_origin() {
    let world = World::new();
    for (run, origin) in [(world.clean(), Trusted), (world.tainted(), Untrusted)] {
        let seen = run.see("search", json!({"query": "x", "hits": 3}));
        assert_eq!(world.operator.show(seen.id).unwrap().origin, origin);
        let quoted = run.claim(claim("cause", json!({"text": seen.id.quote("query")}))).unwrap();
        assert_eq!((quoted.kind(), quoted.origin()), (Kind::Inference, origin));
    }
}

#[test]
fn rule_1_a_looser_policy_relabels_nothing() {
    let world = World::new();
    let (old, claim) = (world.clean(), world.tainted().infer("a guess"));
    let looser = POLICY.replace(r#"["id", "severity","#, r#"["note", "id", "severity","#);
    world.operator.set_policy(&looser.parse().unwrap(), "a test").unwrap();

    assert_eq!(world.reasons(&claim), [Quarantine::Untrusted]);
    for (run, origin) in
        [(old.child(Scope::new()).unwrap(), Untrusted), (old, Untrusted), (world.clean(), Trusted)]
    {
        run.poison();
        assert_eq!(run.is(), origin);
        assert_eq!(run.policy().unwrap().text() == looser, origin == Trusted);
    }
}

#[test]
fn rule_2_what_a_tainted_run_fetches_is_steered_unless_the_host_said_it() {
    let world = World::new();
    let run = world.tainted();
    for (source, origin) in [("metrics", Steered), ("user", Trusted), ("system", Trusted)] {
        let seen = run.see(source, json!({"a": 1}));
        assert_eq!(
            (world.operator.show(seen.id).unwrap().origin, seen.run_origin),
            (origin, Untrusted)
        );
    }
}

#[test]
fn rule_2_a_named_decision_gives_the_origin_of_its_moment_once() {
    let world = World::new();
    let run = world.clean();
    let decision = run.ask("metrics", json!({"service": "a"}));
    run.poison();
    let result =
        || Observation::new("metrics", 1).args(json!({"service": "a"})).allowed_by(decision.id);

    assert_eq!(world.operator.show(run.observe(result()).unwrap().id).unwrap().origin, Trusted);
    assert_eq!(refused(run.observe(result())), RefusalCode::WrongDecision);
}

#[test]
fn rule_2_a_decision_vouches_for_that_very_call_only() {
    let world = World::new();
    let (run, args) = (world.clean(), json!({"service": "a"}));
    for (source, decision) in [
        ("metrics", run.ask("metrics", json!({"service": "b"})).id),
        ("metrics", run.ask("ticket", args.clone()).id),
        ("metrics", world.clean().ask("metrics", args.clone()).id),
        ("drop", run.ask("drop", args.clone()).id),
        ("metrics", cast(run.id())),
        ("metrics", cast("0".repeat(64))),
    ] {
        let result = Observation::new(source, 1).args(&args).allowed_by(decision);
        assert_eq!(refused(run.observe(result)), RefusalCode::WrongDecision);
    }
}

#[test]
fn rule_2_an_observation_out_of_scope_is_still_recorded() {
    let world = World::new();
    let run = world.store.begin(Scope::new().tools(["page"])).unwrap();
    run.poison();
    assert_eq!(run.is(), Untrusted);
}

#[test]
fn rule_3_the_trusted_view_holds_trusted_fields_and_nothing_else() {
    let world = World::new();
    for (source, body, expected) in [
        (
            "ticket",
            json!({"id": 1, POISON: 2, "owner": {"name": "x"}, "items": []}),
            json!({"id": 1}),
        ),
        (
            "ticket",
            json!({"items": [{"name": "x"}, {"price": 2, "name": "y"}, "z"]}),
            json!({"items": [null, {"price": 2}]}),
        ),
        ("ticket", json!({"severity": [], "id": {}}), json!({"severity": [], "id": {}})),
        ("search", json!({"query": "x", "hits": 3}), json!({"query": "x", "hits": 3})),
        ("undeclared", json!(POISON), json!({})),
    ] {
        let seen = world.clean().peek(source, body);
        assert_eq!((seen.run_origin, shown(&seen.text)), (Trusted, expected));
        assert!(seen.text.ends_with(&format!("handle {}]", seen.handle.unwrap())));
    }
}

#[test]
fn rule_3_revealing_taints_whether_or_not_anything_was_withheld() {
    let world = World::new();
    for body in [json!({"id": 1}), json!({"id": 1, "note": POISON})] {
        let run = world.clean();
        let revealed = run.reveal(run.peek("ticket", body.clone()).handle.unwrap()).unwrap();
        assert_eq!((revealed.run_origin, shown(&revealed.text)), (Untrusted, body));
    }
}

#[test]
fn rule_3_only_the_run_and_its_children_can_reveal() {
    let world = World::new();
    let parent = world.clean();
    let child = parent.child(Scope::new()).unwrap();
    let (grandchild, sibling) =
        (child.child(Scope::new()).unwrap(), parent.child(Scope::new()).unwrap());
    let handle = child.peek("ticket", json!({"note": POISON})).handle.unwrap();

    for stranger in [&parent, &sibling, &world.clean(), &child.restart().unwrap().run] {
        assert_eq!(refused(stranger.reveal(handle)), RefusalCode::UnknownHandle);
    }
    assert_eq!(refused(parent.reveal(cast(parent.metrics()))), RefusalCode::UnknownHandle);
    assert!(grandchild.reveal(handle).unwrap().text.contains(POISON));
    assert_eq!([parent.is(), child.is(), grandchild.is()], [Trusted, Trusted, Untrusted]);
}

#[test]
fn a_closed_or_unknown_run_is_refused() {
    let world = World::new();
    let run = world.clean();
    let seen = run.metrics();
    run.close().unwrap();
    assert_eq!(refused(run.authorize("page", ())), RefusalCode::RunClosed);
    assert_eq!(refused(world.store.resume(run.id())), RefusalCode::RunClosed);
    assert_eq!(refused(world.store.resume(cast(seen))), RefusalCode::UnknownRun);
}
