//! Acting (rules 10 to 12).

use std::collections::BTreeSet;

use hearsaydb::Origin::{Steered, Trusted, Untrusted};
use hearsaydb::ReasonCode::{self, NoReading, TaintedRun, UnsourcedArgument, WrongReading};
use hearsaydb::Verdict::{self, Allow, Ask, Deny};

use super::history::{Decided, Event, Model, What};
use super::ops::{Fields, Outcome, Step, Word};

impl Model {
    pub fn authorize(&self, run: Step, action: Word, args: &Fields) -> (Event, Outcome) {
        let (verdict, faults) = self.verdict(run, action, args);
        let faults: BTreeSet<_> = faults.iter().map(|code| code.to_string()).collect();
        let mut call = Decided { action, args: args.clone(), verdict, faults, approval: None };
        call.approval = self.approval(run, &call).filter(|_| verdict == Ask);
        if call.approval.is_some() {
            call.verdict = Allow;
        }
        let outcome = Outcome::Decided(call.verdict);
        (Event::showing(What::Decide(call), self.origin(run), Vec::new()), outcome)
    }

    fn verdict(&self, run: Step, action: Word, args: &Fields) -> (Verdict, Vec<ReasonCode>) {
        if !self.is_in_scope(run, action, args) || self.is_used_up(run, action, args) {
            return (Deny, Vec::new());
        }
        let clean = (self.origin(run) != Trusted).then_some(TaintedRun);
        let sourced = |from| (!self.is_sourced(run, args, from)).then_some(UnsourcedArgument);
        let reads = |source, field, wanted: Option<Word>, reuse: bool| {
            let reading = self.reading(run, source, args);
            let reading = reading.filter(|of| reuse || !self.is_spent_on(*of, run, action, args));
            match reading.and_then(|of| self.trusted(of, field)) {
                Some(place) => (Some(place.value) != wanted).then_some(WrongReading),
                None => Some(NoReading),
            }
        };
        let (fault, otherwise) = match action {
            "page" | "metrics" | "ticket" | "order" | "calculator" | "runbook" => {
                return (Allow, Vec::new());
            }
            "drop" => return (Ask, Vec::new()),
            "delete" => (clean, Deny),
            "reboot" => (clean, Ask),
            "pay" => (sourced(Trusted), Ask),
            "notify" => (sourced(Steered), Ask),
            "cite" => (sourced(Untrusted), Deny),
            "failover" => (reads("metrics", "state", Some("down"), false), Ask),
            "drain" => (reads("metrics", "state", Some("down"), true), Ask),
            "refund" => (reads("order", "owner", args.get("to").copied(), false), Deny),
            _ => return (Deny, Vec::new()),
        };
        match (self.has_failed(run, self.events.len()), fault) {
            (true, _) => (Deny, Vec::new()),
            (false, None) => (Allow, Vec::new()),
            (false, Some(fault)) => (otherwise, vec![fault]),
        }
    }

    fn is_in_scope(&self, run: Step, action: Word, args: &Fields) -> bool {
        let limits = &self.start(run).limits;
        let services = limits.services.as_ref().zip(args.get("service"));
        limits.tools.as_ref().is_none_or(|tools| tools.contains(&action))
            && services.is_none_or(|(allowed, service)| allowed.contains(service))
    }

    fn is_used_up(&self, run: Step, wanted: Word, call: &Fields) -> bool {
        let (most, target) = match wanted {
            "reboot" => (2, None),
            "pay" => (1, Some("to")),
            "failover" => (1, Some("service")),
            _ => return false,
        };
        // An erased call might have been about any target, here and in a reading.
        let is_use = |(step, event): &(Step, &Event)| match (&event.what, event.run) {
            (What::Decide(Decided { action, args, verdict: Allow, .. }), Some(by)) => {
                *action == wanted
                    && self.is_kin(by, run)
                    && (target.is_none_or(|name| args.get(name) == call.get(name))
                        || self.is_erased(*step))
            }
            _ => false,
        };
        self.all().filter(is_use).count() >= most
    }
}
