//! Putting calls on the track record, and judging them by later readings (rules 18 and 19).

use std::rc::Rc;

use super::Executor;
use super::context::Context;
use crate::ledger::Records;
use crate::model::content::{Asked, Exchange};
use crate::model::event::{Act, Body, Event, Header, Observe, Position};
use crate::model::memory::Topic;
use crate::model::note::{Attempt, Note};
use crate::model::state::{Marks, RunState};
use crate::model::{Error, Id, Value, time};
use crate::policy::{Declarations, Reading, Worked};
use crate::rules::attempts::{self, Date, Trial, is_well};
use crate::rules::gate::readings::target_of_action;
use crate::rules::gate::{Facts, Proposal, Ruling};
use crate::rules::remedies::Named;
use crate::rules::retries::may_be_result;
use crate::rules::seen::Seen;

type Result<T> = std::result::Result<T, Error>;

pub(super) fn date_of(records: Records<'_>, reading: &Event) -> Result<Date> {
    match reading.observe().and_then(|observe| observe.decision) {
        Some(decision) => Ok(Date::of(&*records.event(decision)?)),
        None => Ok(Date::of(reading)),
    }
}

/// Whether a result of this source can say that a call worked.
pub(super) fn judges_calls(policy: &Declarations, source: &str) -> bool {
    let mut tests = policy.actions.values().filter_map(|action| action.worked.as_ref());
    tests.any(|worked| worked.reading.source == source)
}

impl Context {
    /// The run's latest call for a reading, about the target of an action with these arguments.
    pub(super) fn latest(
        &self,
        records: Records<'_>,
        reading: &Reading,
        args: &Value,
    ) -> Result<Option<Seen>> {
        let latest = target_of_action(&self.policy.declared().keys.services, reading, args)
            .and_then(|target| self.latest_call(reading, target));
        latest.map(|latest| records.observation(latest)).transpose()
    }

    /// The key that the host pinned, or else the one that a reading gives.
    pub(super) fn key_of(
        &self,
        records: Records<'_>,
        call: &Proposal<'_>,
    ) -> Result<Option<Topic>> {
        let (pinned, from) = (attempts::pinned_key(call.run, call.scope), &call.policy.keys.from);
        let Some(from) = from.as_ref().filter(|_| pinned.is_none()) else { return Ok(pinned) };
        let Some(latest) = self.latest(records, from, call.args)? else { return Ok(None) };
        Ok(attempts::read_key(call, &latest, date_of(records, &latest.event)?))
    }

    /// What the log must say of an allowed call to an action that has `worked`.
    pub(super) fn note_call(
        &self,
        records: Records<'_>,
        call: &Proposal<'_>,
        worked: &Worked,
        asked: &Asked,
        (facts, ruling): (&Facts<'_>, &Ruling),
    ) -> Result<Vec<Note>> {
        let mut notes = vec![Note::Call { tenant: call.run.tenant.clone() }];
        if let (Some(key), Some(target)) = (asked.key.clone(), asked.target) {
            let named = Named::new(key, call.action, call.args, &worked.incidental);
            notes.extend(records.spellings_of(&named, call.policy.keys.spellings(&named.key))?);
            notes.push(Note::Attempt(Attempt {
                remedy: records.remedy_or_next(&named)?,
                test: worked.test,
                approved: ruling.approval.is_some(),
                fault: self.fault_before(records, call, &worked.reading, target)?,
                after_lapse: facts.standing.as_ref().is_some_and(|standing| standing.lapsed),
            }));
        }
        Ok(notes)
    }

    fn fault_before(
        &self,
        records: Records<'_>,
        call: &Proposal<'_>,
        worked: &Reading,
        target: Id,
    ) -> Result<Option<Position>> {
        let Some(latest) = self.latest(records, worked, call.args)? else { return Ok(None) };
        let date = date_of(records, &latest.event)?;
        let was_there = is_well(&latest, worked, call.args, call.policy) == Some(false)
            && time::is_within(date.time, call.now, worked.within)
            && !records.has_call(&call.run.tenant, target, date.position..Position::MAX)?;
        Ok(was_there.then_some(latest.event.position))
    }

    pub(super) fn follow_trials(&mut self, records: Records<'_>, event: &Event) -> Result<()> {
        if event.attempt().is_some_and(|attempt| attempt.fault.is_some()) && !event.is_erased() {
            let Asked { action, args, .. } = Rc::unwrap_or_clone(event.asked()?);
            self.trials.push(Trial {
                decision: event.position,
                action,
                args,
                result: None,
                decided: 0,
            });
        }
        let Some(observe) = event.observe() else { return Ok(()) };
        for (decision, _) in event.judges() {
            let judged = self.trials.iter_mut().filter(|trial| trial.decision == decision);
            judged.for_each(|trial| trial.decided = observe.decision.unwrap_or(event.position));
        }
        // An earlier call of the same kind has been cut short by the latest, or was never made.
        for (index, trial) in self.trials.iter_mut().enumerate().rev() {
            if trial.result.is_none()
                && trial.action == observe.source
                && may_be_result(event, &*records.event(trial.decision)?)?
            {
                if !trial.take_result(event) {
                    self.trials.remove(index);
                }
                break;
            }
        }
        Ok(())
    }
}

impl Executor<'_> {
    /// What an observation that is about to be appended says of its run's earlier calls.
    pub(super) fn judge_attempts(
        &mut self,
        run: &RunState,
        observe: &Observe,
        content: &Rc<Exchange>,
    ) -> Result<Vec<Note>> {
        let (records, now) = (self.ledger.records(), self.now());
        let policy = self.cache.policy(records, run.policy)?;
        let policy = policy.declared();
        let worked_of = |action: &str| {
            let worked = &policy.actions.get(action)?.worked.as_ref()?.reading;
            (worked.source == observe.source).then_some(worked)
        };
        if !judges_calls(policy, &observe.source) {
            return Ok(Vec::new());
        }
        let trials = &self.cache.context(records, run)?.trials;
        if trials.is_empty() {
            return Ok(Vec::new());
        }
        let act = Act::Observe(observe.clone());
        let header = Header {
            time: now,
            run: Some(run.position),
            previous: None,
            origin: run.origin,
            act,
            notes: Vec::new(),
        };
        let draft =
            Event::unchecked(self.ledger.head().position + 1, Id([0; 32]), header, Body::Empty)
                .knowing(Rc::<Exchange>::clone(content));
        let date = date_of(records, &draft)?;
        let seen = Seen::new(Rc::new(draft), false, Marks::default())?;

        let mut notes = Vec::new();
        for trial in trials {
            if let Some(reading) = worked_of(&trial.action).filter(|reading| trial.is_open_to(date, reading))
                && let Some(worked) = is_well(&seen, reading, &trial.args, policy)
                // A revocation would have removed the success, had it come a moment later.
                && !(worked && run.carries.revoked)
                && !records.has_call(&run.tenant, attempts::target(policy, reading.same.values(), &trial.args), trial.decision + 1..date.position)?
            {
                notes.push(Note::Judges { decision: trial.decision, worked });
            }
        }
        Ok(notes)
    }
}
