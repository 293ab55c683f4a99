//! A call's key, and the readings by which the call is judged (rules 18 and 19).

use super::document::hash;
use super::gate::Proposal;
use super::gate::comparisons::passes;
use super::gate::readings::{self, usable};
use super::seen::Seen;
use super::spelling::target_name;
use crate::model::event::{Doubt, Event, Position};
use crate::model::memory::Topic;
use crate::model::state::{Judged, Marks, RunState};
use crate::model::time::{self, Millis};
use crate::model::value::Path;
use crate::model::{Id, Scope, Value};
use crate::policy::{Declarations, Reading};

/// When a reading was made. One that names its decision dates from that decision.
#[derive(Clone, Copy)]
pub(crate) struct Date {
    pub position: Position,
    pub time: Millis,
}

impl Date {
    pub(crate) fn of(event: &Event) -> Self {
        Self { position: event.position, time: event.header.time }
    }
}

pub(crate) fn pinned_key(run: &RunState, scope: &Scope) -> Option<Topic> {
    let (service, fault_family) = scope.service.clone().zip(scope.fault_family.clone())?;
    Some(Topic { tenant: run.tenant.clone(), service, fault_family, user: None })
}

/// The key that `latest`, the run's latest call for the policy's `from`, gives to a call.
pub(crate) fn read_key(call: &Proposal<'_>, latest: &Seen, date: Date) -> Option<Topic> {
    let keys = &call.policy.keys;
    let reading =
        keys.from.as_ref().filter(|from| time::is_within(date.time, call.now, from.within))?;
    let service = reading.same.values().next()?.get(call.args)?.as_str()?;
    let family = usable(latest, reading, call.args, call.policy).ok()?.as_str()?;
    keys.topic(&call.run.tenant, service, family).ok()
}

/// What a call acts on. It is the same for two actions that name one thing by different arguments,
/// or by different spellings.
pub(crate) fn target<'p>(
    policy: &Declarations,
    paths: impl IntoIterator<Item = &'p Path>,
    args: &Value,
) -> Id {
    let name = |value: Option<&Value>| match value.and_then(Value::scalar_text) {
        Some(text) => target_name(&policy.keys.services, text),
        None => value.map(Value::to_json).unwrap_or_default(),
    };
    let mut names: Vec<String> = paths.into_iter().map(|path| name(path.get(args))).collect();
    names.sort_unstable();
    hash(&names.into_iter().map(Value::from).collect())
}

/// Whether a reading says that the fault is gone. `None` if it is of no use.
pub(crate) fn is_well(
    seen: &Seen,
    worked: &Reading,
    args: &Value,
    policy: &Declarations,
) -> Option<bool> {
    passes(&worked.tests, readings::usable(seen, worked, args, policy).ok()?, args)
}

/// A call that found the fault there, and that its run's readings may still judge.
pub(crate) struct Trial {
    pub decision: Position,
    pub action: String,
    pub args: Value,
    pub result: Option<Date>,
    /// The date of the reading that decides so far.
    pub decided: Position,
}

impl Trial {
    /// Takes the observation of its result. Gives `false` if nothing can judge the call any more.
    pub(crate) fn take_result(&mut self, result: &Event) -> bool {
        self.result = Some(Date::of(result));
        result.observe().is_some_and(|observe| observe.doubt != Some(Doubt::Failed))
    }

    /// Whether a reading of this date is in time, and later than the one that decides so far.
    pub(crate) fn is_open_to(&self, date: Date, worked: &Reading) -> bool {
        self.result.is_some_and(|result| {
            date.position > result.position.max(self.decided)
                && time::is_within(result.time, date.time, worked.within)
        })
    }
}

impl Marks {
    pub(crate) fn judge(&mut self, reading: Judged, worked: bool) {
        if worked {
            self.worked = Some(reading);
        } else if self.worked.take().is_some() || self.failed.is_none() {
            // Reading the same fault again is no new failure, and suspends no renewal.
            self.failed = Some(reading);
        }
    }

    /// A revocation that reaches a reading removes the success that it gave, and never a failure.
    pub(crate) fn forget_success(&mut self, reading: Position) {
        self.worked.take_if(|worked| worked.reading == reading);
    }
}
