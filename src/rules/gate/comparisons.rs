//! The tests that a condition puts to a value (rule 11).

use std::mem::discriminant;

use crate::model::ReasonCode::WrongArgument;
use crate::model::value::{Path, quoted};
use crate::model::{Number, Reason, Value};
use crate::policy::{Operand, Relation, Test};

/// What `value` would have to be, for the first test that it fails.
pub(super) fn failed_test(tests: &[Test], value: &Value, args: &Value) -> Option<String> {
    tests.iter().find_map(|Test { relation, operand }| {
        let other = resolved(operand, args);
        if other.and_then(|other| holds(*relation, value, other)) == Some(true) {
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

/// Whether `value` passes every test. `None` if it cannot be compared, as `"n/a"` with a number.
pub(crate) fn passes(tests: &[Test], value: &Value, args: &Value) -> Option<bool> {
    tests.iter().try_fold(true, |so_far, Test { relation, operand }| {
        Some(holds(*relation, value, resolved(operand, args)?)? && so_far)
    })
}

/// Whether the tests confine `value` to what the policy's writer foresaw: it is in their list, or
/// is a short number between their bounds. Such a value holds no outsider's words (rule 19).
pub(crate) fn confines(tests: &[Test], value: &Value) -> bool {
    let meets = |relations: &[Relation]| {
        let mut of_kind = tests.iter().filter(|test| relations.contains(&test.relation));
        of_kind.any(|test| matches!(&test.operand, Operand::Fixed(fixed) if holds(test.relation, value, fixed) == Some(true)))
    };
    let is_bounded = |number: &Number| {
        meets(&[Relation::AtMost, Relation::Below])
            && (!number.as_str().starts_with('-') || meets(&[Relation::AtLeast, Relation::Above]))
    };
    let is_listed = meets(&[Relation::Equals, Relation::OneOf]);
    match value {
        Value::Number(number) => number.as_str().len() <= 20 && (is_listed || is_bounded(number)),
        _ => is_listed,
    }
}

fn resolved<'v>(operand: &'v Operand, args: &'v Value) -> Option<&'v Value> {
    match operand {
        Operand::Fixed(fixed) => Some(fixed),
        Operand::Argument(path) => given(path, args),
    }
}

fn holds(relation: Relation, value: &Value, other: &Value) -> Option<bool> {
    let is_alike = |other: &Value| discriminant(value) == discriminant(other);
    match (relation, value, other) {
        (Relation::Equals, ..) => is_alike(other).then(|| value == other),
        (Relation::OneOf, ..) => {
            other.items().iter().any(is_alike).then(|| other.items().contains(value))
        }
        (Relation::AtLeast, Value::Number(a), Value::Number(b)) => Some(a >= b),
        (Relation::AtMost, Value::Number(a), Value::Number(b)) => Some(a <= b),
        (Relation::Above, Value::Number(a), Value::Number(b)) => Some(a > b),
        (Relation::Below, Value::Number(a), Value::Number(b)) => Some(a < b),
        _ => None,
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
