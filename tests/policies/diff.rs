use hearsaydb::ChangeEffect::{AllowsLess, AllowsMore, MayAllowMore};
use hearsaydb::{Observation, Origin, Policy, PolicyChange, Scope, Store, json};

const SOURCES: &str = "sources.user.trusted = ['*']\nsources.m.trusted = ['x', 'y']\n";

fn diff(old: &str, new: &str) -> Vec<PolicyChange> {
    let parse = |text: &str| text.parse::<Policy>().unwrap_or_else(|why| panic!("{why}\n{text}"));
    parse(old).diff(&parse(new))
}

/// Each row is two texts with a sign between them: the second allows more (`<<`), the same (`==`),
/// or each may allow what the other does not (`<>`). Both directions are checked.
fn check(table: &str, policy: impl Fn(&str) -> String) {
    for row in table.trim().lines() {
        let sign = ["<<", "==", "<>"].into_iter().find(|sign| row.contains(sign)).unwrap();
        let (old, new) = row.split_once(sign).unwrap();
        let (old, new) = (policy(old.trim()), policy(new.trim()));
        let worst = [diff(&old, &new), diff(&new, &old)].map(|all| all.first().map(|c| c.effect));
        let expected = match sign {
            "<<" => [Some(AllowsMore), Some(AllowsLess)],
            "==" => [None, None],
            _ => [Some(MayAllowMore); 2],
        };
        assert_eq!(worst, expected, "{row}");
    }
}

#[test]
fn conditions_are_compared_by_what_they_let_through() {
    let table = "
        {N, at_most = 5} << {N, at_most = 6}
        {N, below = 5} << {N, at_most = 5}
        {N, at_least = 5} << {N, above = 4}
        {N, at_most = 5} == {N, at_most = 5.0}
        {N, above = 0, below = 5} == {N, below = 5}, {N, above = 0}
        {N, one_of = [1, 2]} << {N, at_most = 2}
        {N, one_of = [1, 2]} <> {N, one_of = [2, 3]}
        {N, equals = 1} == {N, one_of = [1]}
        {N, none_of = [1, 2]} << {N, not_equals = 1}
        {N, none_of = [1, 'a']} <> {N, not_equals = 1}
        {N, below = 2030-01-01} << {N, below = 2031-01-01}
        {N, domain = ['a.corp.example']} << {N, domain = ['*.corp.example']}
        {N, domain = ['corp.example']} <> {N, domain = ['*.corp.example']}
        {N, sum = {at_most = 5}} << {N, sum = {at_most = 6}}
        {N, from = 'trusted'} << {N, from = 'steered'}
        {N, from = 'trusted'} <> {N, links_from = 'trusted'}
        {N, from = 'trusted'} << {N, from = 'trusted', optional = true}
        {N, absent = true} << {N, from = 'trusted', optional = true}
        {N, from = 'trusted', sources = ['user']} << {N, from = 'trusted'}
        {N, from = 'trusted', sources = ['m']} <> {N, from = 'trusted'}
        {N, from = 'trusted', sources = ['m'], fields = ['x']} << {N, from = 'trusted', sources = ['m']}
        {X, above = 1} == {X, above = 1, within = '300s'}
        {X, above = 1} << {X, above = 1, within = '6m'}
        {X, above = 1} << {X, above = 1, reuse = true}
        {X, above = 1} << {X, above = 1, free = ['window']}
        {X, above = 1} <> {X, above = 1, same = ['n']}
        {run = 'clean'}, {X, above = 1} << {X, above = 1}
        {run = 'clean'} <> {run = 'no-private'}
        {remedy = {proven = 2}} << {remedy = {proven = 1}}
        {run = 'clean'} << {any_of = [[{run = 'clean'}], [{X, above = 1}]]}
        {any_of = [[{N, below = 1}], [{X, above = 1}]]} == {any_of = [[{X, above = 1}], [{N, below = 1}]]}";
    check(table, |require| {
        let require =
            require.replace('N', "argument = 'n'").replace('X', "reading = 'm', field = 'x'");
        format!(
            "{SOURCES}[actions.act]\nallow = 'checked'\nargs = ['n']\nrequire = [{require}]\n\
             worked = {{ reading = 'm', field = 'y', equals = 1 }}"
        )
    });
}

#[test]
fn actions_are_compared_by_their_kinds_and_limits() {
    let table = "
        allow = 'approval' << allow = 'clean-run'
        allow = 'clean-run' << ALWAYS
        allow = 'clean-run' == allow = 'checked', require = [{run = 'clean'}]
        allow = 'clean-run', otherwise = 'deny' << allow = 'clean-run'
        ALWAYS, args = ['a'] << ALWAYS, args = ['b', 'a']
        ALWAYS, args = ['a'] << ALWAYS
        ALWAYS, max_uses = 1 << ALWAYS
        ALWAYS, max_uses = 1 << ALWAYS, max_uses = 1, target = ['a']
        ALWAYS, rate = {uses = 1, per = '1h'} << ALWAYS, rate = {uses = 1, per = '1m'}
        ALWAYS, rate = {uses = 1, per = '1h'} << ALWAYS, rate = {uses = 24, per = '1d'}
        ALWAYS, rate = {uses = 1, per = '1h'} <> ALWAYS, rate = {uses = 5, per = '1d'}
        ALWAYS, resources = {c = 'a'} << ALWAYS
        ALWAYS, args = ['a'] << ALWAYS, args = ['a'], WORKED = 1}
        ALWAYS, args = ['a'], WORKED = 1} <> ALWAYS, args = ['a'], WORKED = 2}
        ALWAYS, args = ['a'], WORKED = 1} << ALWAYS, args = ['a'], WORKED = 1}, incidental = ['a']";
    let policy = |keys: &str| {
        let keys = keys.replace("ALWAYS", "allow = 'always'");
        let keys = keys.replace("WORKED", "worked = {reading = 'm', field = 'y', at_most");
        format!("{SOURCES}actions.act = {{ {keys} }}")
    };
    check(table, policy);
    let worked = |rest| policy(&format!("ALWAYS, args = [], WORKED = 1{rest}}}"));
    let respelt = diff(&worked(""), &worked(", within = '5m'"));
    assert!(respelt[0].message.starts_with("its proofs lapse"), "{respelt:?}");
}

#[test]
fn the_rest_of_a_policy_is_compared_too() {
    let table = "
        << sources.a = {}
        << actions.a.allow = 'approval'
        sources.a = {}; actions.a.allow = 'approval' << sources.a = {}
        == actions.a = {allow = 'always', max_uses = 0}
        sources.a = {} == actions.a.allow = 'always'
        sources.a.trusted = ['b.c'] << sources.a.trusted = ['b']
        sources.a.trusted = ['b', 'b.c'] == sources.a.trusted = ['b']
        sources.a = {} << sources.a.computed = ['b']
        sources.a.trusted = [{path = 'b', type = 'integer'}] << sources.a.trusted = [{path = 'b', type = 'decimal'}]
        sources.a.trusted = ['*', {path = 'b', one_of = [1]}] << sources.a.trusted = ['*']
        sources.a.private = ['b'] << sources.a.private = ['b.c']
        sources.a.personal = true << sources.a = {}
        sources.a.document = 'id' << sources.a = {}
        sources.a.format = 'json' <> sources.a.format = 'yaml'
        claims.a.fields.b = ['x'] << claims.a.fields.b = 'text'
        claims.a.fields.b = 'text' << claims.a.fields = {b = 'text', c = 'bool?'}
        keys.services.a = [] << keys.services = {a = [], b = []}
        keys.services.a = [] <<
        keys.services.a = ['b'] <> keys.services.b = ['a']
        << approval_expires = '1h'
        proof_expires = '30d' <<";
    check(table, |text| text.replace("; ", "\n"));
}

#[test]
fn a_field_that_the_store_comes_to_trust_is_always_reported() {
    let paths = [
        "'*'",
        "'a'",
        "'a.b'",
        "'*.b'",
        "{path = 'a', type = 'integer'}",
        "{path = 'a.*', type = 'integer'}",
        "{path = '*.b', one_of = ['x']}",
    ];
    let mut policies = Vec::new();
    for (index, first) in paths.iter().enumerate() {
        let pairs = paths[index..].iter().map(|second| format!("trusted = [{first}, {second}]"));
        policies.extend(pairs.map(|keys| format!("sources.s = {{ {keys} }}")));
    }
    let mut bodies = Vec::new();
    for leaf in [json!(1), json!("x"), json!("y")] {
        for outer in ["a", "z"] {
            bodies.extend([json!({outer: leaf}), json!({outer: [leaf]})]);
            bodies.extend(["b", "z"].map(|inner| json!({outer: {inner: leaf}})));
        }
    }
    let trusts = |text: &String| {
        let store = Store::options().policy(text.parse().unwrap()).in_memory().unwrap();
        let see = |body| store.begin(Scope::new()).unwrap().observe(Observation::new("s", body));
        Vec::from_iter(bodies.iter().map(|body| see(body).unwrap().run_origin == Origin::Trusted))
    };
    let judged: Vec<_> = policies.iter().map(|text| (text, trusts(text))).collect();
    for (old, was) in &judged {
        for (new, is) in &judged {
            let is_reported = diff(old, new).iter().any(|change| change.effect != AllowsLess);
            assert!(is_reported || is.iter().zip(was).all(|(is, was)| is <= was), "{old}\n{new}");
        }
    }
}
