//! The two sorts of condition that keep a tainted run useful (rule 11).

use super::gate::{Call, Request, RunRecord, target_key};
use super::links::links_in;
use super::tokens::Wanted;
use crate::model::ReasonCode::{
    ConditionMet, NoReading, UnsourcedArgument, WrongArgument, WrongReading,
};
use crate::model::event::Position;
use crate::model::text::{excerpt, list};
use crate::model::value::{Path, Step, quoted};
use crate::model::{Error, Origin, Reason, Value, limits, time};
use crate::policy::{Argument, Condition, Operand, Reading, Relation, Test};

/// Gives a `ConditionMet` reason if the condition holds, and adds what it looked at to `basis`.
pub(super) fn check(
    condition: &Condition,
    request: &Request<'_>,
    record: &impl RunRecord,
    basis: &mut Vec<Position>,
) -> Result<Reason, Error> {
    match condition {
        Condition::Reading(reading) => check_reading(reading, request, record, basis),
        Condition::Argument(argument) => check_argument(argument, request.args, record, basis),
    }
}

fn check_reading(
    reading: &Reading,
    request: &Request<'_>,
    record: &impl RunRecord,
    basis: &mut Vec<Position>,
) -> Result<Reason, Error> {
    let mut bound = Vec::new();
    for (name, path) in &reading.same {
        match given(path, request.args) {
            Some(value) => bound.push((name, value)),
            None => return Ok(missing(path)),
        }
    }
    bound.extend(&reading.with);
    let call = record.latest(reading, target_key(bound.iter().map(|(_, value)| *value)))?;
    basis.extend(call.as_ref().map(|call| call.position));

    let source = quoted(&reading.source);
    let usable = call.ok_or("there is none".to_owned());
    let value = match usable.and_then(|call| usable_field(call, reading, &bound, request)) {
        Ok(value) => value,
        Err(why) => {
            let args =
                Value::Object(bound.iter().map(|(k, v)| ((*k).clone(), (*v).clone())).collect());
            let message =
                format!("it needs a fresh call to {source} with {}, and {why}", brief(&args));
            return Ok(NoReading.because(message));
        }
    };
    let found = format!("{source} says {} is {}", name(&reading.field), brief(&value));
    Ok(match failed_test(&reading.tests, &value, request.args) {
        Some(needed) => WrongReading.because(format!("{found}, and it must be {needed}")),
        None => ConditionMet.because(found),
    })
}

fn usable_field(
    call: Call,
    reading: &Reading,
    bound: &[(&String, &Value)],
    request: &Request<'_>,
) -> Result<Value, String> {
    // With an argument of its own choosing, the model could tune the answer.
    let is_allowed = |key| reading.free.contains(key) || bound.iter().any(|(name, _)| *name == key);
    let value = call.field.map_err(|why| format!("the latest {why}"))?;
    if !call.args.entries().all(|(key, _)| is_allowed(key))
        || bound.iter().any(|(name, value)| call.args[name.as_str()] != **value)
    {
        return Err("the latest had other arguments".into());
    }
    if !time::is_within(call.time, request.now, reading.within) {
        return Err(format!("the latest is older than {}", time::describe(reading.within)));
    }
    Ok(value)
}

fn check_argument(
    argument: &Argument,
    args: &Value,
    record: &impl RunRecord,
    basis: &mut Vec<Position>,
) -> Result<Reason, Error> {
    let name = name(&argument.path);
    let wrong = |why: &str| Ok(WrongArgument.because(format!("the argument {name} {why}")));
    let Some(mut values) = items(&argument.path, args) else {
        return wrong("is not of the shape that the policy expects");
    };
    if argument.absent {
        if values.iter().any(|value| !value.is_void()) {
            return wrong("must be left out");
        }
        return Ok(ConditionMet.because(format!("the argument {name} is left out")));
    }
    if argument.optional {
        values.retain(|value| !value.is_null());
    } else if values.is_empty() || values.iter().any(|value| value.is_null()) {
        return Ok(missing(&argument.path));
    }
    if let Some(needed) = values.iter().find_map(|value| failed_test(&argument.tests, value, args))
    {
        return wrong(&format!("must be {needed}"));
    }

    let sources = argument.sources.as_deref();
    let wanted = wanted(argument, &values);
    if wanted.len() > limits::SOURCED_VALUES {
        return wrong(&format!("has over {} values or links to check", limits::SOURCED_VALUES));
    }
    for (wanted, worst) in wanted {
        let place = wanted.as_ref().map(|wanted| record.source_of(wanted, worst, sources));
        let Some(place) = place.transpose()?.flatten() else {
            let what = match wanted {
                Some(Wanted::Link(link)) => format!("the link or address {} in", excerpt(&link)),
                _ => "the value of".into(),
            };
            let within =
                sources.map(|sources| format!(" of {}", list(sources))).unwrap_or_default();
            let quality = match worst {
                Origin::Trusted => "a trusted field",
                Origin::Steered => "a trusted or steered field",
                Origin::Untrusted => "any field",
            };
            let message = format!("{what} the argument {name} did not come from {quality}{within}");
            return Ok(UnsourcedArgument.because(message));
        };
        basis.push(place);
    }
    Ok(ConditionMet.because(format!("the argument {name} passed its checks")))
}

/// All that needs a source, with the worst origin that will do. `None` can have no source.
fn wanted<'v>(argument: &Argument, values: &[&'v Value]) -> Vec<(Option<Wanted<'v>>, Origin)> {
    let mut wanted = Vec::new();
    for value in values {
        // An object never has a source as a whole, since the model wrote its keys.
        wanted.extend(argument.from.map(|worst| (Wanted::whole(value), worst)));
        value.leaves(&mut |steps, leaf| {
            if let Some(worst) = argument.links_from {
                let keys = steps.iter().filter_map(Step::key);
                let links = keys.chain(leaf.as_str()).flat_map(links_in);
                wanted.extend(links.map(|link| (Some(Wanted::Link(link)), worst)));
            }
        });
    }
    wanted
}

/// The values at `path`, with a list there taken item by item.
pub(super) fn items<'v>(path: &Path, args: &'v Value) -> Option<Vec<&'v Value>> {
    let spread = |value: &'v Value| value.as_array().unwrap_or(std::slice::from_ref(value));
    Some(path.select(args)?.into_iter().flat_map(spread).collect())
}

/// What `value` would have to be, for the first test that it fails.
fn failed_test(tests: &[Test], value: &Value, args: &Value) -> Option<String> {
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

fn given<'v>(path: &Path, args: &'v Value) -> Option<&'v Value> {
    path.get(args).filter(|value| !value.is_null())
}

fn missing(path: &Path) -> Reason {
    WrongArgument.because(format!("the argument {} is missing", name(path)))
}

fn name(path: &Path) -> String {
    match path.to_string() {
        whole if whole.is_empty() => "the result".into(),
        path => quoted(&path),
    }
}

fn brief(value: &Value) -> String {
    crate::model::text::shortened(value.to_json(), 200)
}
