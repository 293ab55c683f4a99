//! What in an argument needs a source, and what counts as one (rule 11).

use super::arguments::values;
use crate::model::event::Position;
use crate::model::value::Step;
use crate::model::{Origin, Value, limits};
use crate::policy::{Argument, Declarations};
use crate::rules::links::links_in;
use crate::rules::seen::Seen;
use crate::rules::tokens::{Wanted, stands_in};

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

/// Whether an observation that the index of places names for `wanted` really is a source for it.
pub(crate) fn gives(
    seen: &Seen,
    wanted: &Wanted<'_>,
    worst: Origin,
    argument: &Argument,
    policy: &Declarations,
) -> bool {
    if argument.sources.as_ref().is_some_and(|sources| !sources.contains(&seen.observe.source)) {
        return false;
    }
    let Wanted::Text(value) = wanted else { return true };
    let mut found = false;
    seen.places(policy, |origin, field| {
        found =
            found || (origin <= worst && stands_in(value, field.scalar_text().unwrap_or_default()));
    });
    found
}
