//! The tests of a condition, on values whose meaning the generator knows and the gate must read.

use hearsaydb::{Observation, Scope, Store, json};
use serde_json::Value;

use super::choices::Choices;

const CALLS: usize = 8;
const BOUNDS: [&str; 4] = ["at_least", "at_most", "above", "below"];
const HUNDREDTHS: [i64; 8] = [0, 10, 20, 30, 1990, 2000, 2010, -10];
const NAMES: [&str; 3] = ["prod", "dev", "production"];
const HOSTS: [&str; 6] = [
    "corp.example",
    "mail.corp.example",
    "a.b.corp.example",
    "notcorp.example",
    "corp.example.other.example",
    "other.example",
];

/// A call's arguments, what a reading said before it, and whether the condition holds.
type Case = (Value, Value, bool);
type Cases = Box<dyn Fn(&mut Choices<'_>) -> Case>;

/// Tries one condition that `bytes` choose. Gives its kind, and whether it held for each call.
pub fn check(bytes: &[u8]) -> (&'static str, Vec<bool>) {
    let choose = &mut Choices(bytes);
    let (kind, (condition, cases)) = match choose.below(6) {
        0 => ("decimal", decimal(choose)),
        1 => ("sum", sum(choose)),
        2 => ("date", date(choose)),
        3 => ("not_equals", not_equals(choose)),
        4 => ("domain", domain(choose)),
        _ => ("contains", contains(choose)),
    };
    let policy = format!(
        "sources.roster.trusted = ['members']
        actions.act = {{ allow = 'checked', require = [{{ {condition} }}] }}"
    );
    let store = Store::options().policy(policy.parse().unwrap()).in_memory().unwrap();
    let run = store.begin(Scope::new()).unwrap();
    let call = |_| {
        let (args, members, holds) = cases(choose);
        run.observe(Observation::new("roster", json!({"members": members}))).unwrap();
        let decision = run.authorize("act", &args).unwrap();
        assert_eq!(decision.is_allowed(), holds, "{condition}\n {args} {members}\n {decision}");
        holds
    };
    let held = (0..CALLS).map(call).collect();
    store.operator("tester").verify(None).unwrap();
    (kind, held)
}

fn is_within(value: i64, bound: &str, limit: i64) -> bool {
    match bound {
        "at_least" => value >= limit,
        "at_most" => value <= limit,
        "above" => value > limit,
        _ => value < limit,
    }
}

fn written(hundredths: i64) -> String {
    let sign = if hundredths < 0 { "-" } else { "" };
    format!("{sign}{}.{:02}", hundredths.abs() / 100, hundredths.abs() % 100)
}

/// A value, with the number that every tool would take it for.
fn amount(choose: &mut Choices<'_>) -> (Value, Option<i64>) {
    let hundredths = choose.pick(&HUNDREDTHS);
    match choose.below(8) {
        0..=3 => (written(hundredths).parse().unwrap(), Some(hundredths)),
        4..=6 => (written(hundredths).into(), Some(hundredths)),
        _ => (choose.pick(&["1e1", "1.500", "19,90", "$20", " 20", "ten", ""]).into(), None),
    }
}

fn decimal(choose: &mut Choices<'_>) -> (String, Cases) {
    let (bound, limit) = (choose.pick(&BOUNDS), choose.pick(&HUNDREDTHS));
    let case = move |choose: &mut Choices<'_>| {
        let (value, number) = amount(choose);
        (json!({"x": value}), Value::Null, number.is_some_and(|it| is_within(it, bound, limit)))
    };
    (format!("argument = 'x', {bound} = {}", written(limit)), Box::new(case))
}

fn sum(choose: &mut Choices<'_>) -> (String, Cases) {
    let (bound, limit) = (choose.pick(&BOUNDS), choose.pick(&HUNDREDTHS[1..7]));
    let case = move |choose: &mut Choices<'_>| {
        let items: Vec<_> = (0..=choose.below(3)).map(|_| amount(choose)).collect();
        let total: Option<i64> = items.iter().map(|item| item.1.filter(|it| *it >= 0)).sum();
        let items: Vec<_> = items.into_iter().map(|item| json!({"amount": item.0})).collect();
        (json!({"x": items}), Value::Null, total.is_some_and(|it| is_within(it, bound, limit)))
    };
    (format!("argument = 'x.*.amount', sum = {{ {bound} = {} }}", written(limit)), Box::new(case))
}

/// A day in March, and perhaps an hour of it, and then perhaps an offset in hours.
#[derive(Clone, Copy)]
struct Moment(i64, Option<i64>, Option<i64>);

impl Moment {
    fn chosen(choose: &mut Choices<'_>) -> Self {
        let hour = choose.pick(&[None, Some(1), Some(3), Some(23)]);
        Self(choose.pick(&[10, 11, 12, 14]), hour, hour.and(choose.pick(&[None, Some(0), Some(2)])))
    }

    fn written(self) -> String {
        let time = self.1.map(|hour| format!("T{hour:02}:00:00")).unwrap_or_default();
        let offset = self.2.map(|hours| format!("+{hours:02}:00")).unwrap_or_default();
        format!("2025-03-{}{time}{offset}", self.0)
    }

    /// The minutes that it might mean, where the other side is more exact.
    fn minutes(self, other: Self) -> Vec<i64> {
        let times = match (self.1, other.1) {
            (None, Some(_)) => vec![0, 24 * 60 - 1],
            (hour, _) => vec![hour.unwrap_or(0) * 60],
        };
        let zones = match (self.2, other.2) {
            (None, Some(_)) => vec![-12, 14],
            (offset, _) => vec![offset.unwrap_or(0)],
        };
        let in_zone = |zone: i64| times.iter().map(move |time| (self.0 * 24 - zone) * 60 + time);
        zones.into_iter().flat_map(in_zone).collect()
    }
}

fn date(choose: &mut Choices<'_>) -> (String, Cases) {
    let (bound, limit) = (choose.pick(&BOUNDS), Moment::chosen(choose));
    let case = move |choose: &mut Choices<'_>| {
        let value = Moment::chosen(choose);
        if choose.one_in(12) {
            let no_date = choose.pick(&["2025-02-30", "03/11/2025", "tomorrow", "20250311"]);
            return (json!({"x": no_date}), Value::Null, false);
        }
        let always = |at: &i64| limit.minutes(value).iter().all(|it| is_within(*at, bound, *it));
        (json!({"x": value.written()}), Value::Null, value.minutes(limit).iter().all(always))
    };
    (format!("argument = 'x', {bound} = {}", limit.written()), Box::new(case))
}

fn not_equals(choose: &mut Choices<'_>) -> (String, Cases) {
    let (barred, form) = (choose.pick(&NAMES), choose.below(3));
    let case = move |choose: &mut Choices<'_>| {
        let name = choose.pick(&NAMES);
        let (value, holds) = match choose.below(8) {
            0..=2 => (json!(name), name != barred),
            3 => (json!(name.to_uppercase()), name != barred),
            4 => (json!(format!(" {name}.")), name != barred),
            5 => (json!(format!("staging,{barred}")), false),
            6 => (json!(["staging", name]), name != barred),
            _ => ([json!(""), json!("*"), json!(7), Value::Null][choose.below(4)].clone(), false),
        };
        (json!({"x": value, "y": barred}), Value::Null, holds)
    };
    let test = match form {
        0 => format!("not_equals = '{barred}'"),
        1 => format!("none_of = ['test', '{barred}']"),
        _ => "not_equals_argument = 'y'".into(),
    };
    (format!("argument = 'x', {test}"), Box::new(case))
}

fn domain(choose: &mut Choices<'_>) -> (String, Cases) {
    let (listed, allowed) = choose.pick(&[
        ("'corp.example'", &HOSTS[..1]),
        ("'*.corp.example'", &HOSTS[1..3]),
        ("'corp.example', '*.corp.example'", &HOSTS[..3]),
    ]);
    let case = move |choose: &mut Choices<'_>| {
        let host = choose.pick(&HOSTS);
        let (value, is_plain) = match choose.below(10) {
            0..=2 => (format!("ann@{host}"), true),
            3 => (format!("ann@{}", host.to_uppercase()), true),
            4..=5 => (format!("https://{host}/corp.example"), true),
            6 => (format!("Ann <ann@{host}>"), false),
            7 => (format!("bob@other.example, ann@{host}"), false),
            8 => (format!("https://corp.example@{host}/"), false),
            _ => (format!("https://{host}/?next=https://other.example"), false),
        };
        (json!({"x": value}), Value::Null, is_plain && allowed.contains(&host))
    };
    (format!("argument = 'x', domain = [{listed}]"), Box::new(case))
}

fn contains(choose: &mut Choices<'_>) -> (String, Cases) {
    let is_fixed = choose.one_in(2);
    let case = move |choose: &mut Choices<'_>| {
        let items = [json!("prod"), json!("production"), json!(7), json!("7")];
        let mut some = |most| -> Vec<Value> {
            (0..=choose.below(most)).map(|_| items[choose.below(4)].clone()).collect()
        };
        let (members, wanted) = (some(4), if is_fixed { items[..1].to_vec() } else { some(2) });
        let args = json!({"x": if wanted.len() == 1 { wanted[0].clone() } else { json!(wanted) }});
        if choose.one_in(8) {
            return (args, members[0].clone(), false);
        }
        (args, json!(members), wanted.iter().all(|item| members.contains(item)))
    };
    let test = if is_fixed { "contains = 'prod'" } else { "contains_argument = 'x'" };
    (format!("reading = 'roster', field = 'members', {test}"), Box::new(case))
}
