//! Asks and their answers (rule 12).

use hearsaydb::{RefusalCode as Code, Verdict};

use super::history::{Answer, Decided, Event, Model, What};
use super::ops::{Outcome, Step, refuse_if};

const APPROVAL_SECONDS: u64 = 900;

impl Model {
    /// Approves or declines.
    pub fn answer(&self, decision: Step, answer: What) -> Answer {
        let Event { what, run, .. } = &self.events[decision];
        let is_answered = self.events.iter().any(
            |event| matches!(event.what, What::Approve(of) | What::Decline(of) if of == decision),
        );
        let is_waiting = matches!(what, What::Decide(Decided { verdict: Verdict::Ask, .. }))
            && run.is_some_and(|run| self.is_open(run))
            && !is_answered
            && !self.is_overtaken(decision)
            && !self.is_erased(decision);
        refuse_if([(!is_waiting, Code::NotApprovable)])?;
        Ok((Event { run: *run, ..Event::new(answer) }, Outcome::Done))
    }

    /// Whether the family has since been allowed that very call on its merits.
    fn is_overtaken(&self, ask: Step) -> bool {
        let (Some(asked), Some(run)) = (self.decided(ask), self.events[ask].run) else {
            return false;
        };
        self.all().skip(ask).any(|(step, event)| {
            self.decided(step).is_some_and(|call| {
                (call.action, &call.args, call.verdict, call.approval)
                    == (asked.action, &asked.args, Verdict::Allow, None)
            }) && event.run.is_some_and(|by| self.is_kin(by, run))
                && !self.is_erased(step)
        })
    }

    /// The approval that turns this `ask` into an `allow`.
    pub fn approval(&self, run: Step, call: &Decided) -> Option<Step> {
        let is_same = |other: &&Decided| (other.action, &other.args) == (call.action, &call.args);
        let fits = |(given, event): &(Step, &Event)| {
            let What::Approve(asked) = event.what else { return false };
            let Some(seen) = self.decided(asked).filter(is_same) else { return false };
            let ends_it = |later: &Decided| {
                later.verdict == Verdict::Allow
                    || later.verdict == Verdict::Ask && !later.faults.is_subset(&seen.faults)
            };
            let since = || self.of_run(run).filter(|(step, _)| step > given);
            let is_declined = since().any(|(_, event)| {
                matches!(event.what, What::Decline(of) if self.decided(of).filter(is_same).is_some())
            });
            let since = since().filter_map(|(step, _)| self.decided(step)).filter(is_same);
            self.now - event.time <= APPROVAL_SECONDS
                && self.last_revocation_of(run) < Some(*given)
                && !is_declined
                && !self.is_overtaken(asked)
                && !since.chain([call]).any(ends_it)
        };
        self.of_run(run).rfind(fits).map(|(given, _)| given)
    }
}
