//! Amounts that can be negative, or varied to get round a limit.

use super::WarningCode::{AmountInTarget, NoLowerBound};
use super::{Review, words_of};
use crate::model::value::{Path, quoted};
use crate::model::{Origin, Value};
use crate::policy::Relation::{Above, AtLeast, AtMost, Below, Contains, Equals, OneOf};
use crate::policy::{Action, Argument, Condition, Operand, Place, Relation, Test, logic};
use crate::rules::word_lists::listed;

const AMOUNTS: &str = "amount amounts cents price total sum quantity qty cost fee usd eur credit \
    refund";

fn is_named_as_amount(path: &Path) -> bool {
    let words = words_of(path.names().flatten().last().unwrap_or_default());
    words.last().is_some_and(|word| listed!(AMOUNTS, word))
}

fn is_number_bound(test: &Test, among: &[Relation]) -> bool {
    among.contains(&test.relation) && matches!(test.operand, Operand::Fixed(Value::Number(_)))
}

fn is_against(test: &Test, path: &Path, among: &[Relation]) -> bool {
    among.contains(&test.relation) && matches!(&test.operand, Operand::Argument(own) if own == path)
}

pub(super) fn check_target<'a>(review: &mut Review<'a>, name: &'a str, action: &Action) {
    let Some(limit) = action.max_uses.map(|_| "max_uses").or(action.rate.map(|_| "rate")) else {
        return;
    };
    let is_weighed = |path: &Path| {
        let is_summed = |own: &Argument| own.path == *path && !own.sum.is_empty();
        let mut tests = action.readings().flat_map(|reading| &reading.tests);
        action.arguments().any(is_summed) || tests.any(|test| is_against(test, path, &[AtLeast]))
    };
    for path in action.target.iter().filter(|path| is_named_as_amount(path) || is_weighed(path)) {
        let node = review.node(&["actions", name]);
        let place = node.get("target").or(node.get(limit)).unwrap_or(node).place();
        let (what, path) = (quoted(name), quoted(&path.to_string()));
        let message = format!("{path} is part of the target, so each amount gets a fresh limit");
        let fix = format!("say what {what} acts on, with a target = [...] that leaves {path} out");
        review.warn(place, AmountInTarget, message, fix);
    }
}

/// `beside` are all that hold together with `condition`, itself among them.
pub(super) fn check_bounds(review: &mut Review<'_>, condition: &Condition, beside: &[&Condition]) {
    let capped: Vec<(Place, &Path)> = match condition {
        Condition::Argument(Argument { place, path, tests, .. }) => {
            let caps = |test: &Test| {
                is_number_bound(test, &[AtMost, Below])
                    || (test.relation == AtMost && is_named_as_amount(path))
            };
            tests.iter().any(caps).then_some((*place, path)).into_iter().collect()
        }
        Condition::Reading(reading) => {
            let caps = reading.tests.iter().filter_map(|test| match &test.operand {
                Operand::Argument(path) if test.relation == AtLeast && !is_named_as_time(path) => {
                    Some((reading.place, path))
                }
                _ => None,
            });
            caps.collect()
        }
        _ => Vec::new(),
    };
    for (place, path) in capped.into_iter().filter(|(_, path)| !has_floor(path, beside)) {
        let path = quoted(&path.to_string());
        let message = format!("{path} has an upper bound, and may be negative");
        let fix = format!("add {{ argument = {path}, above = 0 }}");
        review.warn(place, NoLowerBound, message, fix);
    }
}

fn is_named_as_time(path: &Path) -> bool {
    let times = ["date", "day", "time", "at", "on", "until", "from", "start", "end"];
    words_of(&path.to_string()).iter().any(|word| times.contains(&&**word))
}

fn has_floor(path: &Path, conditions: &[&Condition]) -> bool {
    let is_floor = |test: &Test| [AtLeast, Above, Equals, OneOf].contains(&test.relation);
    // A sum fails on a negative item.
    let is_held = |own: &&Argument| {
        own.tests.iter().any(is_floor)
            || !own.sum.is_empty()
            || own.from.is_some_and(|worst| worst < Origin::Untrusted)
    };
    let in_every_case = |condition: &&Condition| match condition {
        Condition::AnyOf(lists) => lists.iter().all(|list| has_floor(path, &Vec::from_iter(list))),
        _ => false,
    };
    logic::on_argument(conditions, path, false).iter().any(is_held)
        || logic::readings(conditions)
            .flat_map(|reading| &reading.tests)
            .any(|test| is_against(test, path, &[Equals, AtMost, Contains]))
        || conditions.iter().any(in_every_case)
}
