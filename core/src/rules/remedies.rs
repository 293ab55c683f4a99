//! What a remedy is, how it stands, and what a model may see of it (rules 19 and 20).

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::document::hash;
use super::gate::comparisons::confines;
use crate::model::event::{Event, Position};
use crate::model::memory::Topic;
use crate::model::text::fold;
use crate::model::time::{self, Millis};
use crate::model::value::{Path, Step};
use crate::model::{Error, Id, Outcome, Remedy, Value};
use crate::policy::{Action, Condition, Keys, When, Worked};
use std::collections::HashSet;

/// The remedies that one recall gives.
pub(crate) const RECALLED: usize = 8;
const PROOFS_COUNTED: u64 = 32;

/// One exact call under one key.
#[derive(Clone, PartialEq)]
pub struct Named {
    pub key: Topic,
    /// The tool.
    pub action: String,
    pub args: Value,
}

impl Named {
    pub fn new(key: Topic, action: &str, args: &Value, incidental: &[String]) -> Self {
        Self { key, action: action.into(), args: essential(args, incidental) }
    }

    /// `None` if the event names no call under a key, or was erased.
    pub fn by(event: &Event) -> Result<Option<Self>, Error> {
        if event.decide().is_some() {
            let asked = event.asked()?;
            return Ok(asked
                .key
                .clone()
                .map(|key| Self::new(key, &asked.action, &asked.args, &asked.incidental)));
        }
        let order = event.remedy().map(|_| event.order()).transpose()?.flatten();
        Ok(order.map(|order| Self::new(order.key.clone(), &order.action, &order.args, &[])))
    }

    pub fn hash(&self) -> Id {
        let names = [&self.key.tenant, &self.key.service, &self.key.fault_family, &self.action];
        hash(
            &names
                .into_iter()
                .map(|name| name.as_str().into())
                .chain([tagged(&self.args)])
                .collect(),
        )
    }
}

/// A call's arguments without the incidental ones.
pub(crate) fn essential(args: &Value, incidental: &[String]) -> Value {
    let kept = args.entries().filter(|(name, _)| !incidental.contains(name));
    Value::Object(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
}

/// `3` and `3.0` are one value, and the tag keeps it apart from `"3"`.
pub(super) fn tagged(value: &Value) -> Value {
    match value {
        Value::Number(number) => format!("n{}", number.scientific().canonical()).into(),
        Value::String(text) => format!("s{text}").into(),
        Value::Array(items) => items.iter().map(tagged).collect(),
        Value::Object(entries) => {
            Value::Object(entries.iter().map(|(key, v)| (key.clone(), tagged(v))).collect())
        }
        other => other.clone(),
    }
}

/// One thing that happened to a remedy.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Entry {
    pub position: Position,
    pub time: Millis,
    /// The `worked` test that an attempt was judged by.
    pub test: Option<Id>,
    /// The family that made an attempt, which is its incident.
    pub family: Option<Position>,
}

/// The latest of each kind of thing that happened to a remedy.
#[derive(Default)]
pub struct Track {
    /// Worked, failed and unchecked.
    pub counts: [u64; 3],
    pub worked: Option<Entry>,
    pub failed: Option<Entry>,
    pub prescribed: Option<Entry>,
    pub withdrawn: Option<Entry>,
    pub lapsed: Option<Entry>,
    pub retested: Option<Position>,
    /// The latest attempt that found the proof suspended.
    pub suspended: Option<Entry>,
    /// The latest two unchecked calls that the gate allowed by itself, newest first.
    pub unwatched: Vec<Entry>,
    /// The latest successes that a person had approved, newest first.
    pub approved: Vec<Entry>,
}

/// What a remedy rests on, under one policy and at one time.
#[derive(Default)]
pub struct Standing {
    pub prescription: Option<Position>,
    /// The approved successes that count, one for each incident, newest first.
    pub proofs: Vec<Position>,
    /// There would be some, had it worked lately.
    pub lapsed: bool,
    /// There would be some, had its calls been checked.
    pub suspended: bool,
}

fn at(entry: Option<Entry>) -> Option<Position> {
    entry.map(|entry| entry.position)
}

/// How many approved successes to load for an action's remedy.
pub fn proofs_needed(action: Option<&Action>) -> usize {
    let asked_for =
        action.into_iter().flat_map(Action::conditions).filter_map(|condition| match condition {
            Condition::Remedy { proven } => Some(*proven),
            _ => None,
        });
    asked_for.fold(PROOFS_COUNTED, u64::max).try_into().unwrap_or(usize::MAX)
}

impl Track {
    /// Adds the record of the same call under another spelling of its key.
    pub fn merge(&mut self, other: Self, proofs: usize) {
        for (own, theirs) in [
            (&mut self.worked, other.worked),
            (&mut self.failed, other.failed),
            (&mut self.prescribed, other.prescribed),
            (&mut self.withdrawn, other.withdrawn),
            (&mut self.lapsed, other.lapsed),
            (&mut self.suspended, other.suspended),
        ] {
            *own = own.iter().copied().chain(theirs).max_by_key(|entry| entry.position);
        }
        self.counts.iter_mut().zip(other.counts).for_each(|(own, theirs)| *own += theirs);
        for (own, theirs, most) in [
            (&mut self.approved, other.approved, proofs),
            (&mut self.unwatched, other.unwatched, 2),
        ] {
            own.extend(theirs);
            own.sort_by_key(|entry| Reverse(entry.position));
            own.truncate(most);
        }
    }

    fn prescription(&self) -> Option<Position> {
        at(self.prescribed).filter(|given| Some(*given) > at(self.failed).max(at(self.withdrawn)))
    }

    /// Whether a failure is all that keeps a prescription from holding.
    pub(crate) fn is_suspended(&self) -> bool {
        at(self.prescribed) > at(self.withdrawn) && self.prescription().is_none()
    }

    /// The approved successes since all that resets a proof. The call that found a proof lapsed
    /// is the first of the next.
    fn unbroken(&self) -> impl Iterator<Item = &Entry> {
        let reset = [self.failed, self.withdrawn, self.lapsed]
            .map(at)
            .into_iter()
            .chain([self.retested])
            .max()
            .flatten();
        self.approved.iter().filter(move |entry| Some(entry.position) >= reset)
    }

    /// Whether two calls in a row went unchecked, and no call that a person approved has worked since.
    fn is_unwatched(&self) -> bool {
        let in_a_row =
            at(self.unwatched.get(1).copied()).filter(|first| Some(*first) > at(self.worked));
        in_a_row.max(at(self.suspended)) > at(self.approved.first().copied())
    }

    fn last(&self) -> Option<Outcome> {
        let latest =
            if at(self.failed) > at(self.worked) { Outcome::Failed } else { Outcome::Worked };
        self.worked.or(self.failed).map(|_| latest)
    }

    /// Its place among the remedies of its key, whatever the policy and the time. Lower is better.
    pub fn rank(&self) -> u8 {
        match self.last() {
            _ if self.prescription().is_some() || self.unbroken().next().is_some() => 0,
            Some(Outcome::Worked) => 1,
            None if self.counts != [0; 3] => 2,
            Some(Outcome::Failed) => 3,
            None => 4,
        }
    }

    pub fn standing(&self, worked: Option<&Worked>, expires: Duration, now: Millis) -> Standing {
        let by_this_test = |entry: &&Entry| entry.test == worked.map(|worked| worked.test);
        let proofs: Vec<&Entry> = self.unbroken().filter(by_this_test).collect();
        let latest = self.worked.iter().find(by_this_test).or(proofs.first().copied());
        let lapsed = !proofs.is_empty()
            && !latest.is_some_and(|entry| time::is_within(entry.time, now, expires));
        let suspended = !proofs.is_empty() && !lapsed && self.is_unwatched();
        let mut incidents = HashSet::new();
        let counted = proofs
            .into_iter()
            .filter(|entry| !lapsed && !suspended && incidents.insert(entry.family));
        let proofs = counted.map(|entry| entry.position).collect();
        Standing { prescription: self.prescription(), proofs, lapsed, suspended }
    }

    /// Whole, as an operator sees it. `name` is its action's, and `position` that of an event which names the call.
    pub fn remedy(
        &self,
        call: Named,
        name: Option<&str>,
        standing: &Standing,
        position: Position,
    ) -> Remedy {
        let [worked, failed, unchecked] = self.counts;
        let when = |entry: Option<Entry>| entry.map(|entry| time::system_time(entry.time));
        Remedy {
            tool: name.filter(|name| *name != call.action).map(|_| call.action.clone()),
            action: name.map_or(call.action, str::to_owned),
            args: call.args,
            withheld: Vec::new(),
            worked,
            failed,
            unchecked,
            proven: standing.proofs.len() as u64,
            prescribed: standing.prescription.is_some(),
            suspended: self.is_suspended(),
            proof_suspended: standing.suspended,
            withdrawn: at(self.withdrawn)
                > at(self.prescribed).max(at(self.approved.first().copied())),
            last: self.last(),
            last_worked: when(self.worked),
            last_failed: when(self.failed),
            position,
        }
    }
}

impl Standing {
    /// What meets a condition that asks for `proven` approved successes, if anything does.
    pub fn grounds(&self, proven: u64) -> Option<Vec<Position>> {
        let proofs = || Some(self.proofs.get(..proven.try_into().ok()?)?.to_vec());
        self.prescription.map(|given| vec![given]).or_else(proofs)
    }
}

/// Best first, and with those that last failed at the back.
pub fn order(remedy: &Remedy) -> impl Ord + use<> {
    let best =
        (remedy.prescribed, remedy.proven, remedy.last.is_some(), remedy.worked, remedy.position);
    (remedy.last == Some(Outcome::Failed), Reverse(best))
}

impl Remedy {
    /// Whether there is anything to tell a run of it: a prescription that was withdrawn untried has not.
    #[doc(hidden)]
    pub fn has_record(&self) -> bool {
        self.prescribed || self.worked + self.failed + self.unchecked > 0
    }
}

/// Leaves out every argument that could hold an outsider's words, and gives their names. Of a call whose
/// run had seen something private, that is all but the service and those that choose the action.
pub(crate) fn withhold(
    args: &mut Value,
    action: &Action,
    (service, keys): (&str, &Keys),
    is_private: bool,
) -> Vec<String> {
    let (Value::Object(args), mut withheld) = (args, Vec::new()) else { return Vec::new() };
    args.retain(|name, value| {
        let is_bounded = |value: &Value| {
            action.arguments().any(|argument| {
                argument.path == Path::of(&[Step::Key(name)]) && confines(&argument.tests, value)
            })
        };
        let is_safe = |value: &Value| match value.as_str() {
            Some(text) if is_plainly(service, text, keys) => true,
            _ if action.when.get(name).and_then(When::fixed).is_some() => true,
            _ => !is_private && (matches!(value, Value::Bool(_)) || is_bounded(value)),
        };
        let is_listed = action.args.as_ref().is_some_and(|args| args.contains(name));
        // The length and order of a list could spell a message, so only a list of one is shown.
        let items = value.as_array().unwrap_or(std::slice::from_ref(value));
        let is_shown = is_listed && matches!(items, [only] if is_safe(only));
        withheld.extend((!is_shown && is_listed).then(|| name.clone()));
        is_shown
    });
    withheld
}

/// Whether `text` is the service's name, with no padding or look-alikes to hide anything in.
fn is_plainly(service: &str, text: &str, keys: &Keys) -> bool {
    keys.services.name(text) == service && fold(text) == text.to_ascii_lowercase()
}
