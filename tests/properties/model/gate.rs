//! Acting (rules 10 to 12).

use hearsaydb::Kind;
use hearsaydb::Origin::{self, Steered, Trusted, Untrusted};
use hearsaydb::Verdict::{self, Allow, Ask, Deny};

use super::history::{Event, Label, Model, Sight, What, worst};
use super::ops::{Fetch, Fields, Outcome, Step, Word};

const READING_SECONDS: u64 = 300;
const APPROVAL_SECONDS: u64 = 900;

impl Model {
    pub fn authorize(&self, run: Step, action: Word, args: &Fields) -> (Event, Outcome) {
        let unaided = self.verdict(run, action, args);
        let approval = self.approval(run, action, args).filter(|_| unaided == Ask);
        let verdict = if approval.is_some() { Allow } else { unaided };
        let what = What::Decide { action, args: args.clone(), verdict, approval };
        (Event::showing(what, self.origin(run), Vec::new()), Outcome::Decided(verdict))
    }

    fn verdict(&self, run: Step, action: Word, args: &Fields) -> Verdict {
        if !self.is_in_scope(run, action, args) || self.is_used_up(run, action, args) {
            return Deny;
        }
        let (holds, otherwise) = match action {
            "page" | "metrics" | "ticket" | "order" | "calculator" | "runbook" => return Allow,
            "drop" => return Ask,
            "delete" => (self.origin(run) == Trusted, Deny),
            "reboot" => (self.origin(run) == Trusted, Ask),
            "pay" => (self.is_sourced(run, args, Trusted), Ask),
            "notify" => (self.is_sourced(run, args, Steered), Ask),
            "cite" => (self.is_sourced(run, args, Untrusted), Deny),
            "failover" => (self.reading(run, "metrics", "state", args) == Some("down"), Ask),
            "refund" => {
                let owner = self.reading(run, "order", "owner", args);
                (owner.is_some() && owner == args.get("to").copied(), Deny)
            }
            _ => return Deny,
        };
        match (self.has_failed(run, self.events.len()), holds) {
            (true, _) => Deny,
            (false, true) => Allow,
            (false, false) => otherwise,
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
            (What::Decide { action, args, verdict: Allow, .. }, Some(by)) => {
                *action == wanted
                    && self.start(by).family == self.start(run).family
                    && (target.is_none_or(|name| args.get(name) == call.get(name))
                        || self.is_erased(*step))
            }
            _ => false,
        };
        self.all().filter(is_use).count() >= most
    }

    fn reading(&self, run: Step, source: Word, field: Word, args: &Fields) -> Option<Word> {
        let service = args.get("service")?;
        let (of, event) = self.of_run(run).rfind(|(step, _)| {
            self.fetch(*step).is_some_and(|call| {
                call.source == source
                    && (call.args.get("service") == Some(service) || self.is_erased(*step))
            })
        })?;
        let is_bound = self.fetch(of)?.args.len() == 1;
        let is_usable =
            is_bound && self.now - event.time <= READING_SECONDS && !self.is_revoked(of);
        self.trusted(of, field).filter(|_| is_usable).map(|place| place.value)
    }

    fn is_sourced(&self, run: Step, args: &Fields, from: Origin) -> bool {
        let Some(to) = args.get("to") else { return false };
        self.sights(run).into_iter().any(|sight| {
            self.origins_giving(sight, to).into_iter().any(|origin| {
                worst([origin, from]) == from
                    && (origin != Untrusted || !self.was_made_up(run, to, sight.of))
            })
        })
    }

    fn origins_giving(&self, sight: Sight, value: Word) -> Vec<Origin> {
        let is_usable = |call: &Fetch| !call.failed && !mentions(&call.args, value);
        if self.is_revoked(sight.of) || !self.fetch(sight.of).is_some_and(is_usable) {
            return Vec::new();
        }
        let places = self.places(sight).into_iter();
        let giving = places.filter(|p| p.label != Label::Computed && has_token(p.value, value));
        giving.map(|place| place.origin).collect()
    }

    /// Whether the family wrote the value before `end`, and before another of its runs had it.
    fn was_made_up(&self, run: Step, value: Word, end: Step) -> bool {
        let is_kin = |other: Step| self.start(other).family == self.start(run).family;
        let mut of_family = self.all().filter(|(_, event)| event.run.is_some_and(is_kin));
        let wrote = |(step, event): &(Step, &Event)| match (&event.what, self.is_erased(*step)) {
            (What::Observe { fetch, .. }, true) => fetch.source != "user",
            (What::Decide { .. }, true) => true,
            (What::Observe { fetch: Fetch { args, .. }, .. } | What::Decide { args, .. }, _) => {
                mentions(args, value)
            }
            (What::Claim(claim), false) if claim.kind == Kind::Inference => {
                claim.values.values().any(|text| has_token(text, value))
            }
            _ => false,
        };
        let Some((written, _)) = of_family.find(wrote).filter(|(step, _)| *step < end) else {
            return false;
        };
        let others = self.all().filter(|(step, event)| event.run == Some(*step) && *step != run);
        !others
            .filter(|(other, _)| is_kin(*other))
            .flat_map(|(other, _)| self.sights(other))
            .any(|sight| sight.of < written && !self.origins_giving(sight, value).is_empty())
    }

    fn approval(&self, run: Step, wanted: Word, call: &Fields) -> Option<Step> {
        let is_spent = |given: Step| {
            let spends = |what: &What| matches!(what, What::Decide { approval, .. } if *approval == Some(given));
            self.events.iter().any(|event| spends(&event.what))
        };
        let fits = |(given, event): &(Step, &Event)| {
            let What::Approve(asked) = event.what else { return false };
            matches!(&self.events[asked].what, What::Decide { action, args, .. } if *action == wanted && args == call)
                && self.now - event.time <= APPROVAL_SECONDS
                && self.last_revocation_of(run) < Some(*given)
                && !is_spent(*given)
        };
        self.of_run(run).find(fits).map(|(given, _)| given)
    }
}

fn has_token(text: Word, value: Word) -> bool {
    text.split(' ').any(|token| token == value)
}

fn mentions(args: &Fields, value: Word) -> bool {
    args.values().any(|text| text.contains(value))
}
