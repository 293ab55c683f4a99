//! Arguments that a proof or a reading passes over, though they may say what a call is about.

use super::WarningCode::UnboundedArgument;
use super::{Review, words_of};
use crate::model::value::quoted;
use crate::policy::bounds::bounds;
use crate::policy::{Action, Condition};
use crate::rules::word_lists::listed;

/// The last words of names that say how a call is made or shown, and never of what.
const MANNERS: &str = "reason note notes comment message description summary text why \
    justification explanation timeout seconds wait format output verbose pretty limit size lines \
    window step locale language cause";

fn may_name_a_target(name: &str) -> bool {
    !words_of(name).last().is_some_and(|word| listed!(MANNERS, word))
}

pub(super) fn check<'a>(review: &mut Review<'a>, action: &'a Action) {
    for name in action.incidental.iter().filter(|name| may_name_a_target(name)) {
        if lets_a_proof_through(&action.require, name) {
            let (place, name) =
                (review.place(&["actions", &action.name, "incidental"]), quoted(name));
            let message = format!(
                "a proof holds for any {name}, which no condition bounds, so it could act on another target"
            );
            let fix = format!(
                "tie {name} to the incident, as with a reading of its owner or starts_with = \"${{key.service}}-\""
            );
            review.warn(place, UnboundedArgument, message, fix);
        }
    }
    for reading in action.all_readings() {
        for name in reading.free.iter().filter(|name| may_name_a_target(name)) {
            let name = quoted(name);
            let message =
                format!("the reading counts with any {name}, so it could be about another target");
            let fix = format!("move {name} to \"same\" or \"with\"");
            review.warn(reading.place, UnboundedArgument, message, fix);
        }
    }
}

/// Whether the conditions can hold by a remedy, whatever the argument is.
fn lets_a_proof_through(conditions: &[Condition], name: &str) -> bool {
    let by_remedy = |condition: &Condition| match condition {
        Condition::AnyOf(lists) => lists.iter().any(|list| lets_a_proof_through(list, name)),
        other => matches!(other, Condition::Remedy { .. }),
    };
    conditions.iter().any(by_remedy) && !conditions.iter().any(|condition| bounds(condition, name))
}
