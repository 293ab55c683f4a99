//! What in an argument needs a source, and what counts as one (rule 11).

use std::cell::LazyCell;

use super::arguments::values;
use crate::model::event::Position;
use crate::model::value::Step;
use crate::model::{Origin, Value, limits};
use crate::policy::{Argument, Declarations};
use crate::rules::links::links_in;
use crate::rules::mentions::mentions;
use crate::rules::places::holds;
use crate::rules::seen::Seen;
use crate::rules::tokens::Wanted;

/// One value or link, and the worst origin that will do for it.
pub(crate) struct Demand<'v> {
    /// `None` can have no source.
    pub wanted: Option<Wanted<'v>>,
    pub worst: Origin,
}

/// The outcome of looking for each demand in turn.
#[derive(Default)]
pub(crate) struct Sourcing<'v> {
    pub found: Vec<Position>,
    /// The first that has no source.
    pub lacking: Option<Demand<'v>>,
}

/// `None` if they are too many, or the argument is not of the shape that the policy expects.
pub(crate) fn demands<'v>(argument: &Argument, args: &'v Value) -> Option<Vec<Demand<'v>>> {
    let mut demands = Vec::new();
    for value in values(argument, args)? {
        // An object never has a source as a whole, since the model wrote its keys.
        demands.extend(argument.from.map(|worst| Demand { wanted: Wanted::whole(value), worst }));
        value.leaves(&mut |steps, leaf| {
            if let Some(worst) = argument.links_from {
                let keys = steps.iter().filter_map(Step::key);
                let links = keys.chain(leaf.as_str()).flat_map(links_in);
                demands
                    .extend(links.map(|link| Demand { wanted: Some(Wanted::Link(link)), worst }));
            }
        });
    }
    (demands.len() <= limits::SOURCED_VALUES).then_some(demands)
}

/// Whether the condition accepts a field of just this origin in `seen` as the source of `wanted`.
/// An untrusted field may still be an echo of an earlier call, which is for the caller to ask.
pub(crate) fn gives(
    seen: &Seen,
    wanted: &Wanted<'_>,
    origin: Origin,
    argument: &Argument,
    policy: &Declarations,
) -> bool {
    if argument.sources.as_ref().is_some_and(|sources| !sources.contains(&seen.observe.source)) {
        return false;
    }
    let labels = seen.labels(policy);
    let is_echo = LazyCell::new(|| mentions(wanted, seen.args()));
    let mut found = false;
    seen.places(policy, |steps, field, its_origin| {
        // By naming both the source and the field, the policy says that the tool looked it up.
        let is_vouched_for =
            || origin != Origin::Untrusted && argument.sources.is_some() && labels.is_named(steps);
        found = found
            || its_origin == origin
                && argument
                    .fields
                    .as_ref()
                    .is_none_or(|paths| paths.iter().any(|p| p.covers(steps)))
                && holds(field, wanted)
                && (is_vouched_for() || !*is_echo);
    });
    found
}
