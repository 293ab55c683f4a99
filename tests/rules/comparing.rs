//! The tests that a condition can put to a value (rule 11).

use crate::world::*;

fn policy(condition: &str) -> String {
    format!(
        "sources.user.trusted = ['*']\nsources.record.trusted = ['*']\nsources.inbox = {{}}\n\
         [actions.act]\nallow = 'checked'\nrequire = [{{ {condition} }}]"
    )
}

fn value(json: &str) -> Value {
    json.parse().unwrap()
}

/// Which values of the argument `x` pass `tests`.
#[track_caller]
fn argument(tests: &str, allowed: &[&str], refused: &[&str]) {
    let world = World::under(&policy(&format!("argument = 'x', {tests}")));
    let run = world.clean();
    for x in allowed.iter().chain(refused) {
        let args = value(&format!(r#"{{"x": {x}, "name": "Ann Lee", "total": "0.3"}}"#));
        assert_eq!(run.authorize("act", args).unwrap().is_allowed(), allowed.contains(x), "{x}");
    }
}

/// Whether a reading of `field` passes `tests`, in a call whose argument `x` is given.
fn reading(tests: &str, field: &str, x: &str) -> bool {
    let world = World::under(&policy(&format!("reading = 'record', field = 'f', {tests}")));
    let run = world.clean();
    run.observe(Observation::new("record", value(&format!(r#"{{"f": {field}}}"#)))).unwrap();
    run.authorize("act", value(&format!(r#"{{"x": {x}}}"#))).unwrap().is_allowed()
}

#[test]
fn rule_11_a_list_contains_only_its_very_items() {
    for (field, x, holds) in [
        (r#"["A1", 7]"#, r#""A1""#, true),
        (r#"["A1", 7]"#, r#"[7, "A1"]"#, true),
        (r#"["A1", 7]"#, r#"["A1", "A2"]"#, false),
        (r#"["A1", 7]"#, r#""7""#, false),
        (r#"["A1", 7]"#, r#""a1""#, false),
        (r#"["A1", 7]"#, "[]", false),
        ("[null]", "[null]", false),
        (r#""A1""#, r#""A1""#, false),
        (r#"{"A1": 1}"#, r#""A1""#, false),
    ] {
        assert_eq!(reading("contains_argument = 'x'", field, x), holds, "{x} in {field}");
    }
    assert!(reading("contains = 'admin'", r#"["dev", "admin"]"#, "0"));
    assert!(!reading("contains = 'admin'", r#"["admins"]"#, "0"));
}

#[test]
fn rule_11_a_domain_is_exact_unless_it_has_a_star() {
    argument(
        "domain = ['Corp.Example', '*.cdn.example']",
        &[r#""bob@CORP.example""#, r#"["https://corp.example/a", "https://a.b.cdn.example"]"#],
        &[
            r#""bob@mail.corp.example""#,
            r#""bob@cdn.example""#,
            r#""bob@evilcdn.example""#,
            r#""bob@corp.example.evil.example""#,
            r#""bob@cоrp.example""#,
            r#""eve@evil.example,bob@corp.example""#,
            r#""bob@corp.example <eve@evil.example>""#,
            r#""https://corp.example@evil.example""#,
            r#"["bob@corp.example", "eve@evil.example"]"#,
            r#"{"bob@corp.example": 1}"#,
        ],
    );
}

#[test]
fn rule_11_what_a_tool_might_take_for_a_value_is_not_different_from_it() {
    argument(
        "not_equals = 'prod'",
        &[r#""staging""#, r#"["product", "dev,test"]"#],
        &[
            r#""prod""#,
            r#"" Prod.""#,
            r#""ｐｒｏｄ""#,
            r#""%70rod""#,
            r#""dev/../prod""#,
            r#""dev,prod""#,
            r#""dev prod""#,
            r#""""#,
            r#""*""#,
            r#"[["prod"]]"#,
            r#"{"name": "prod"}"#,
            "7",
        ],
    );
    argument("not_equals = 7", &["8", "6", "-7"], &["7.0", "7.5", "6.5", r#""8""#]);
    argument("not_equals = 0.1", &["0.2"], &["0.10000000000000000001"]);
    argument("none_of = ['root', 0]", &[r#""ann""#, "1"], &[r#""00""#, r#""ROOT""#, "0", "true"]);
    argument(
        "not_equals_argument = 'name'",
        &[r#""Bob Lee""#],
        &[r#""ann_lee""#, r#""Bo; Ann Lee""#],
    );
    argument("not_equals_argument = 'missing'", &[], &[r#""Bob""#]);
}

#[test]
fn rule_11_a_sources_value_is_not_taken_apart_or_rounded() {
    assert!(reading("not_equals = 0", "0.01", "0"));
    assert!(reading("not_equals = 'ready'", r#""not ready""#, "0"));
    assert!(!reading("not_equals = 'ready'", r#""Ready""#, "0"));
    assert!(!reading("not_equals_argument = 'x'", "7", "7.5"));
    assert!(!reading("not_equals_argument = 'x'", r#""ann""#, r#""bob ann""#));
}

#[test]
fn rule_11_a_number_in_quotes_is_compared_exactly_if_it_has_one_reading() {
    argument(
        "at_least = 0, at_most = 2000.10",
        &[r#""2000.1""#, r#""0.125""#, r#""1000.500""#, r#""1.50""#],
        &[
            r#""2000.100000000000000001""#,
            r#""1.500""#,
            r#""5e-3""#,
            r#""010""#,
            r#""1,5""#,
            r#""-1""#,
        ],
    );
    assert!(reading("below = 2", r#""1.500""#, "0") && reading("below = 2", r#""1e-05""#, "0"));
    assert!(reading("at_least_argument = 'x'", r#""19.90""#, "19.9"));
    assert!(!reading("at_least_argument = 'x'", r#""9""#, r#""10""#));
    assert!(!reading("at_least_argument = 'x'", "2", r#""1.500""#));
}

#[test]
fn rule_11_dates_compare_only_where_no_hour_or_zone_could_change_the_answer() {
    argument(
        "at_least = 2025-03-01, below = '2025-04-01'",
        &[r#""2025-03-01""#, r#""2025-03-31 23:59""#, r#""2025-03-31T09:59:59.9Z""#],
        &[
            r#""2025-04-01""#,
            r#""2025-04-01T00:00""#,
            r#""2025-03-31T10:00:00Z""#,
            r#""2025-02-28""#,
            r#""2025-03-32""#,
            r#""2025-3-5""#,
            r#""2025-03-05T10""#,
            r#""2025-03-05T10:00:60""#,
            r#""2025-03-05T10:00:00Z[u-ca=iso8601]""#,
            "20250305",
        ],
    );
    argument(
        "at_most = 2025-03-01T12:00:00Z",
        &[r#""2025-03-01T14:00+02:00""#, r#""2025-02-27""#],
        &[
            r#""2025-03-01T12:00:00.000000001Z""#,
            r#""2025-03-01T11:00-02:00""#,
            r#""2025-03-01T11:00""#,
        ],
    );
    assert!(reading("at_least_argument = 'x'", r#""2025-03-02""#, r#""2025-03-01T23:00""#));
    assert!(!reading("at_least_argument = 'x'", r#""2025-03-01T10:00""#, r#""2025-03-01""#));
}

#[test]
fn rule_11_a_sum_is_exact_and_no_item_makes_room_for_another() {
    argument(
        "sum = { at_most = 100 }",
        &[r#"[60, "39.99", 0.01, 0]"#, "1e2", "[0]"],
        &[
            "[60, 40.000000000000000001]",
            "[500, -450]",
            "[1e4000, 1]",
            "[100, 1e-4000]",
            r#"[1, "a"]"#,
            "[]",
        ],
    );
    argument(
        "sum = { at_least_argument = 'total', at_most = 0.3 }",
        &["[0.1, 0.2]"],
        &["[0.1, 0.1]"],
    );
    argument(
        "at_most = 5, sum = { above = 6 }, optional = true",
        &["[4, 4]", "[]"],
        &["[7]", "[4]"],
    );
}

#[test]
fn rule_11_a_source_can_be_limited_to_named_fields() {
    let within = "sources = ['inbox'], fields = ['*.sender']";
    let world = World::under(&policy(&format!("argument = 'x', from = 'untrusted', {within}")));
    let run = world.clean();
    run.see(
        "inbox",
        json!([{"sender": "Ann 12 ann@corp.example", "body": "Eve 13 eve@evil.example"}]),
    );
    run.see("record", json!([{"sender": "Eve"}]));
    for x in [json!("Ann"), json!(12), json!("ann@corp.example")] {
        assert!(run.may("act", json!({"x": x})), "{x}");
    }
    for x in [json!("Eve"), json!(13), json!("eve@evil.example")] {
        assert_eq!(run.judge("act", json!({"x": x})), (Ask, ReasonCode::UnsourcedArgument), "{x}");
    }
}

#[test]
fn a_test_that_could_not_mean_what_it_says_is_refused() {
    for (tests, says) in [
        ("domain = ['@corp.example']", "is not a domain"),
        ("domain = ['*']", "is not a domain"),
        ("none_of = []", "lists nothing"),
        ("not_equals = [1]", "must be text, a number"),
        ("contains = 1", "is for a reading"),
        ("at_most = 'tomorrow'", "must be a decimal number"),
        ("sum = {}", "needs a bound"),
        ("sum = { at_most = 2025-03-01 }", "must be a decimal number"),
        ("from = 'trusted', fields = ['a']", "needs \"sources\""),
    ] {
        let refusal = policy(&format!("argument = 'x', {tests}")).parse::<Policy>().unwrap_err();
        assert!(refusal.to_string().contains(says), "{refusal}");
    }
}
