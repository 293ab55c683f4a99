//! The tests that a condition puts to a value (rule 11).

use crate::model::ReasonCode::WrongArgument;
use crate::model::value::{Path, quoted};
use crate::model::{Reason, Value};
use crate::policy::{Operand, Relation, Test};

/// What `value` would have to be, for the first test that it fails.
pub(super) fn failed_test(tests: &[Test], value: &Value, args: &Value) -> Option<String> {
    tests.iter().find_map(|Test { relation, operand }| {
        let other = match operand {
            Operand::Fixed(fixed) => Some(fixed),
            Operand::Argument(path) => given(path, args),
        };
        if other.is_some_and(|other| holds(*relation, value, other)) {
            return None;
        }
        let relation = match relation {
            Relation::Equals => "equal to",
            Relation::OneOf => "one of",
            Relation::AtLeast => "at least",
            Relation::AtMost => "at most",
            Relation::Above => "above",
            Relation::Below => "below",
        };
        let other = other.map_or("missing".into(), brief);
        Some(match operand {
            Operand::Fixed(_) => format!("{relation} {other}"),
            Operand::Argument(path) => {
                format!("{relation} the argument {}, which is {other}", name(path))
            }
        })
    })
}

fn holds(relation: Relation, value: &Value, other: &Value) -> bool {
    match (relation, value, other) {
        (Relation::Equals, ..) => value == other,
        (Relation::OneOf, ..) => other.items().contains(value),
        (Relation::AtLeast, Value::Number(a), Value::Number(b)) => a >= b,
        (Relation::AtMost, Value::Number(a), Value::Number(b)) => a <= b,
        (Relation::Above, Value::Number(a), Value::Number(b)) => a > b,
        (Relation::Below, Value::Number(a), Value::Number(b)) => a < b,
        _ => false,
    }
}

pub(super) fn given<'v>(path: &Path, args: &'v Value) -> Option<&'v Value> {
    path.get(args).filter(|value| !value.is_null())
}

pub(super) fn missing(path: &Path) -> Reason {
    WrongArgument.because(format!("the argument {} is missing", name(path)))
}

pub(super) fn name(path: &Path) -> String {
    match path.to_string() {
        whole if whole.is_empty() => "the result".into(),
        path => quoted(&path),
    }
}

pub(super) fn brief(value: &Value) -> String {
    crate::model::text::shortened(value.to_json(), 200)
}
