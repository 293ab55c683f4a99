//! Acting (rules 10 to 12).

use std::collections::BTreeSet;

use hearsaydb::Origin::{Steered, Trusted, Untrusted};
use hearsaydb::ReasonCode::{
    self, NeedsApproval, NoReading, NoRemedy, PrivateSeen, TaintedRun, UnsourcedArgument,
    WrongArgument, WrongReading,
};
use hearsaydb::Verdict::{self, Allow, Ask, Deny};

use super::history::{Decided, Event, Model, What};
use super::ops::{Fields, Outcome, Step, Word};
use super::remedies::{MODES, cure};

const RATE_SECONDS: u64 = 3600;

impl Model {
    pub fn authorize(&self, run: Step, action: Word, args: &Fields) -> (Event, Outcome) {
        let key = self.key_of_call(run, args);
        let needed = match action {
            "flush" => Some(1),
            "rollback" if self.origin(run) != Trusted => Some(2),
            _ => None,
        };
        let grounds = key.zip(needed).and_then(|(key, needed)| {
            self.grounds(&cure(self.tenant(run), key, action, args), needed)
        });
        let (verdict, faults) = self.verdict(run, action, args, grounds.is_some());
        let faults: BTreeSet<_> = faults.iter().map(|code| code.to_string()).collect();
        let grounds = grounds.filter(|_| verdict == Allow).unwrap_or_default();
        let after_lapse =
            key.is_some_and(|key| self.has_lapsed(&cure(self.tenant(run), key, action, args)));
        let mut call = Decided {
            action,
            args: args.clone(),
            verdict,
            faults,
            approval: None,
            key,
            grounds,
            after_lapse,
        };
        call.approval = self.approval(run, &call).filter(|_| verdict == Ask);
        if call.approval.is_some() {
            call.verdict = Allow;
        }
        let outcome = Outcome::Decided(call.verdict);
        (Event::showing(What::Decide(call), self.origin(run), Vec::new()), outcome)
    }

    fn verdict(
        &self,
        run: Step,
        action: Word,
        args: &Fields,
        is_remedy: bool,
    ) -> (Verdict, Vec<ReasonCode>) {
        if !self.is_in_scope(run, action, args)
            || !takes(action, args)
            || self.is_used_up(run, action, args)
        {
            return (Deny, Vec::new());
        }
        let unless = |holds: bool, fault| if holds { Vec::new() } else { vec![fault] };
        let (clean, remedy) =
            (unless(self.origin(run) == Trusted, TaintedRun), unless(is_remedy, NoRemedy));
        let sourced = |from, owners_only| {
            unless(self.is_sourced(run, args, from, owners_only), UnsourcedArgument)
        };
        let reads = |source, field, wanted: Option<Word>, reuse: bool| {
            let reading = self.reading(run, source, args);
            let reading = reading.filter(|of| reuse || !self.is_spent_on(*of, run, action, args));
            match reading.and_then(|of| self.trusted(of, field)) {
                Some(place) => unless(Some(place.value) == wanted, WrongReading),
                None => vec![NoReading],
            }
        };
        let is_down = |reuse| reads("metrics", "state", Some("down"), reuse);
        let (faults, otherwise) = match action {
            "page" | "scale" | "metrics" | "ticket" | "order" | "calculator" | "runbook"
            | "alert" | "chat" | "crm" => {
                return (Allow, Vec::new());
            }
            "drop" => return (Ask, vec![NeedsApproval]),
            "delete" => (clean, Deny),
            "reboot" => (clean, Ask),
            "pay" => (sourced(Trusted, false), Ask),
            "notify" => (sourced(Steered, false), Ask),
            "cite" => (sourced(Untrusted, false), Deny),
            "assign" => (sourced(Untrusted, true), Ask),
            "share" => (unless(!self.marks_now(run).private, PrivateSeen), Ask),
            "failover" => (is_down(false), Ask),
            "drain" => (is_down(true), Ask),
            "refund" => (reads("order", "owner", args.get("to").copied(), false), Deny),
            "rollback" => (any_of([clean, [remedy, is_down(false)].concat()]), Ask),
            "flush" => {
                let is_listed = args.get("mode").is_some_and(|mode| MODES.contains(mode));
                ([remedy, unless(is_listed, WrongArgument)].concat(), Ask)
            }
            _ => return (Deny, Vec::new()),
        };
        match (self.has_failed(run, self.events.len()), faults.is_empty()) {
            (true, _) => (Deny, Vec::new()),
            (false, true) => (Allow, faults),
            (false, false) => (otherwise, faults),
        }
    }

    fn is_in_scope(&self, run: Step, action: Word, args: &Fields) -> bool {
        let limits = &self.start(run).limits;
        let services = limits.services.as_ref().zip(args.get("service"));
        limits.tools.as_ref().is_none_or(|tools| tools.contains(&action))
            && services.is_none_or(|(allowed, service)| allowed.contains(service))
    }

    pub fn is_used_up(&self, run: Step, wanted: Word, call: &Fields) -> bool {
        let (most, target) = match wanted {
            "reboot" => (2, None),
            "pay" => (1, Some("to")),
            "failover" => (1, Some("service")),
            "scale" => (2, Some("service")),
            _ => return false,
        };
        let counts = |by, time| match wanted {
            "scale" => self.tenant(by) == self.tenant(run) && self.now - time < RATE_SECONDS,
            _ => self.is_kin(by, run),
        };
        // An erased call might have been about any target, here and in a reading.
        let is_use = |(step, event): &(Step, &Event)| match (&event.what, event.run) {
            (What::Decide(Decided { action, args, verdict: Allow, .. }), Some(by)) => {
                *action == wanted
                    && counts(by, event.time)
                    && (target.is_none_or(|name| args.get(name) == call.get(name))
                        || self.is_erased(*step))
            }
            _ => false,
        };
        self.all().filter(is_use).count() >= most
    }
}

fn takes(action: Word, args: &Fields) -> bool {
    let listed: &[Word] = match action {
        "rollback" => &["service", "to", "note"],
        "flush" => &["service", "mode"],
        "scale" => &["service"],
        _ => return true,
    };
    args.keys().all(|name| listed.contains(name))
}

fn any_of(lists: [Vec<ReasonCode>; 2]) -> Vec<ReasonCode> {
    if lists.iter().any(Vec::is_empty) { Vec::new() } else { lists.concat() }
}
