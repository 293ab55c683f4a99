//! The marks that travel as origin does: personal, private and revoked (rules 16, 21 and 22).

use super::seen::labels;
use crate::model::Value;
use crate::model::event::{Event, Observe};
use crate::model::note::Carries;
use crate::model::state::Marks;
use crate::model::value::Step;
use crate::policy::{Declarations, Source, is_host_voice};

/// What the fields of a result bring into a run that is shown them.
pub(crate) fn by_result(
    policy: &Declarations,
    observe: &Observe,
    body: &Value,
    withheld: bool,
    has_user: bool,
) -> Carries {
    let Some(source) = policy.sources.get(&observe.source) else { return Carries::default() };
    let mut private = false;
    if !source.private.is_empty() {
        // Nobody can tell what an error, or text that did not parse, holds where.
        labels(policy, observe).shown(body, withheld, |steps, leaf, _| {
            // A key that the policy does not name may be the secret itself.
            let is_blank = leaf.is_void()
                && source
                    .private
                    .iter()
                    .any(|path| path.agrees_with(steps) && path.names_each_key(steps));
            private |= !is_blank && (observe.doubt.is_some() || is_private(source, steps));
        });
    }
    Carries { personal: source.personal && has_user, private, revoked: false }
}

/// Doubt counts for privacy: a value on the way to a private field may hold it, and a list of
/// records is as private as one.
pub(crate) fn is_private(source: &Source, steps: &[Step<'_>]) -> bool {
    let keys: Vec<Step<'_>> = steps.iter().copied().filter(|step| step.key().is_some()).collect();
    source.private.iter().any(|path| path.agrees_with(steps) || path.agrees_with(&keys))
}

/// What an event brings from its own run into another. A run chose which calls to make, so all
/// that it carried goes with their results.
pub(crate) fn by_event(event: &Event, marks: Marks) -> Carries {
    let carries = event.carries();
    let was_chosen = event.observe().is_none_or(|observe| !is_host_voice(&observe.source));
    Carries {
        revoked: marks.revoked || (was_chosen && (marks.reached || carries.revoked)),
        ..carries
    }
}
