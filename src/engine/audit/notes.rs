//! Holds an event's notes to the rules.
//!
//! The marks that it carries are computed again. Of a track record, all is checked that the run
//! itself shows: whether other runs cut a call short is history, since they may have been pruned.

use std::rc::Rc;

use super::{Auditor, require};
use crate::engine::attempts::date_of;
use crate::engine::carrying;
use crate::engine::observe::revealed;
use crate::ledger::Records;
use crate::model::event::{Act, Event, Position};
use crate::model::note::{Attempt, Carries, Note};
use crate::model::state::{Marks, RunState};
use crate::model::{Id, Origin, Result, Verdict};
use crate::policy::{Declarations, Policy};
use crate::rules::attempts::{is_well, pinned_key};
use crate::rules::carrying::by_result;
use crate::rules::remedies::Named;
use crate::rules::seen::Seen;

impl Auditor<'_, '_> {
    /// `run` is the state of the event's run before it.
    pub(super) fn notes(&mut self, event: &Rc<Event>, run: Option<&RunState>) -> Result<()> {
        let (recorded, mut computed) = (event.carries(), self.carries(event, run)?);
        self.may_be_format_1 &= event.format() == 1;
        computed.revoked &= !self.may_be_format_1;
        // What an erased result held cannot be computed.
        let mut shown = event.draws_on().into_iter().chain([event.position]);
        let holds = if shown.any(|position| self.erased.binary_search(&position).is_ok()) {
            recorded | computed == recorded
        } else {
            recorded == computed
        };
        require(holds, "an event's personal, private or revoked mark is wrong")?;

        if let Act::Policy { .. } = event.header.act {
            let policy: Policy = event.policy_text()?.text.parse()?;
            return require(
                event.header.notes == self.executor.retests(&policy)?,
                "a policy hides a changed test",
            );
        }
        let records = self.executor.ledger.records();
        if let (Some(remedy), Some(call)) = (event.remedy(), Named::by(event)?) {
            // With none, all that named it before has been erased or pruned.
            let is_its_own =
                records.remedy(&call)?.map_or(remedy <= event.position, |known| known == remedy);
            require(is_its_own, "a call is on another's track record")?;
        }
        event.header.notes.iter().try_for_each(|note| self.note(note, event, run))
    }

    fn carries(&mut self, event: &Event, run: Option<&RunState>) -> Result<Carries> {
        let (records, cache) = (self.executor.ledger.records(), &mut self.executor.cache);
        let has_user = match run {
            Some(run) => cache.context(records, run)?.scope.user.is_some(),
            None => false,
        };
        let policy = |hash: Id| cache.policy(records, hash);
        let brings = match (&event.header.act, run) {
            (Act::Begin { start, policy: hash, .. }, _) => {
                carrying::at_start(records, policy(*hash)?.declared(), start)?
            }
            (Act::Observe(observe), Some(run)) => by_result(
                policy(run.policy)?.declared(),
                observe,
                &event.exchange()?.body,
                observe.withheld,
                has_user,
            ),
            (Act::Reveal { item }, Some(run)) => {
                revealed_then(records, policy(run.policy)?.declared(), run, *item, event)?.1
            }
            (Act::Recall { claims }, _) => {
                claims.iter().try_fold(Carries::default(), |all, claim| {
                    records.event(*claim).map(|claim| all | claim.carries())
                })?
            }
            (Act::Endorse { claim }, _) => {
                Carries { personal: false, ..records.event(*claim)?.carries() }
            }
            _ => Carries::default(),
        };
        Ok(run.map_or(brings, |run| run.carries | brings))
    }

    fn note(&mut self, note: &Note, event: &Rc<Event>, run: Option<&RunState>) -> Result<()> {
        let is_allow = event.decide().is_some_and(|decide| decide.verdict == Verdict::Allow);
        let records = self.executor.ledger.records();
        let holds = match (note, &event.header.act, run) {
            (Note::Carries(_), ..)
            | (Note::Edited | Note::Supersedes { .. }, Act::Endorse { .. }, _) => true,
            (Note::Spellings(_), ..) => event.remedy().is_some(),
            (Note::Disputes { .. }, Act::Claim(_), Some(run)) => run.origin == Origin::Trusted,
            (Note::Call { tenant } | Note::Counted { tenant, .. }, _, Some(run)) => {
                is_allow && *tenant == run.tenant
            }
            (Note::Grounds(grounds), _, Some(_)) => {
                is_allow && are_grounds(records, grounds, event)?
            }
            (Note::Attempt(attempt), _, Some(run)) if is_allow => {
                let context = self.executor.cache.context(records, run)?;
                let pin = pinned_key(run, &context.scope);
                let (asked, policy) = (event.asked()?, context.policy.declared());
                let has_key =
                    if pin.is_some() { asked.key == pin } else { policy.keys.from.is_some() };
                event.is_erased() || (has_key && is_attempt(records, policy, attempt, event)?)
            }
            (Note::Judges { decision, worked }, Act::Observe(_), Some(run)) => {
                let (context, call) =
                    (self.executor.cache.context(records, run)?, records.event(*decision)?);
                let (policy, date) = (context.policy.declared(), date_of(records, event)?);
                let seen = Seen::new(Rc::clone(event), false, Marks::default())?;
                let says_so =
                    context.trials.iter().filter(|trial| trial.decision == *decision).any(
                        |trial| {
                            policy
                                .actions
                                .get(&trial.action)
                                .and_then(|action| action.worked.as_ref())
                                .is_some_and(|test| {
                                    trial.is_open_to(date, &test.reading)
                                        && is_well(&seen, &test.reading, &trial.args, policy)
                                            == Some(*worked)
                                })
                        },
                    );
                call.header.run == event.header.run
                    && (says_so || event.is_erased() || self.emptied.contains(&run.position))
            }
            _ => false,
        };
        require(holds, "a note does not follow from its run")
    }
}

/// What a reveal brought. Whether two runs had one user cannot be computed once either is erased.
pub(super) fn revealed_then(
    records: Records<'_>,
    policy: &Declarations,
    run: &RunState,
    item: Position,
    reveal: &Event,
) -> Result<(Origin, Carries)> {
    let item = records.event(item)?;
    let (origin, carries) = revealed(records, policy, run, &item)?;
    for run in item.header.run.into_iter().chain([run.position]) {
        if item.carries().personal && records.event(run)?.is_erased() {
            let personal = reveal.carries().personal;
            return Ok((reveal.header.origin, Carries { personal, ..carries }));
        }
    }
    Ok((origin, carries))
}

fn is_attempt(
    records: Records<'_>,
    policy: &Declarations,
    attempt: &Attempt,
    event: &Event,
) -> Result<bool> {
    let asked = event.asked()?;
    let Some(worked) = policy.actions.get(&asked.action).and_then(|action| action.worked.as_ref())
    else {
        return Ok(false);
    };
    let mut holds = attempt.test == worked.test && asked.incidental == worked.incidental;
    if let Some(fault) = attempt.fault {
        let seen = records.observation(fault)?;
        holds &= seen.event.header.run == event.header.run
            && seen.observe.source == worked.reading.source
            && is_well(&seen, &worked.reading, &asked.args, policy) == Some(false);
    }
    if attempt.approved {
        let approval = event
            .decide()
            .and_then(|decide| decide.approval)
            .map(|at| records.event(at))
            .transpose()?;
        let Some(Act::Approve { decision }) =
            approval.as_ref().map(|approval| &approval.header.act)
        else {
            return Ok(false);
        };
        let ask = records.event(*decision)?;
        let approved = ask.asked()?;
        holds &= ask.header.run == event.header.run
            && (&approved.action, &approved.args) == (&asked.action, &asked.args);
    }
    Ok(holds)
}

/// Whether each is a prescription or an approved success of the same call, as far as is still known.
fn are_grounds(records: Records<'_>, grounds: &[Position], event: &Event) -> Result<bool> {
    let call = Named::by(event)?;
    for &position in grounds {
        let Some(ground) = records.try_event(position)? else { continue };
        let marks = records.marks(position)?;
        let counts = match ground.attempt() {
            Some(attempt) => attempt.approved && marks.worked.is_some(),
            None => matches!(ground.header.act, Act::Prescribe { .. }) && !marks.revoked,
        };
        let is_other =
            |(call, own): (&Named, Named)| (&call.action, &call.args) != (&own.action, &own.args);
        if !counts || call.as_ref().zip(Named::by(&ground)?).is_some_and(is_other) {
            return Ok(false);
        }
    }
    Ok(true)
}
