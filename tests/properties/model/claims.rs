//! Claiming and recalling (rules 4 to 9).

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hearsaydb::Origin::{self, Steered, Trusted, Untrusted};
use hearsaydb::{Kind, Quarantine, RefusalCode as Code};

use super::history::{Answer, Event, Label, Model, Place, Stored, What, worst};
use super::ops::{Field, Fields, Filing, Labelled, Outcome, Step, Word, owned, refuse_if};

const LESSON_SECONDS: u64 = 3600;

fn is_same_key(a: Word, b: Word) -> bool {
    a.trim().eq_ignore_ascii_case(b.trim())
}

/// All that a claim cites or quotes.
pub fn cited(filing: &Filing) -> BTreeSet<Step> {
    let quoted = filing.fields.values().filter_map(|field| match field {
        Field::Quote(of, _) => Some(*of),
        Field::Written(_) => None,
    });
    quoted.chain(filing.evidence.iter().copied()).collect()
}

impl Model {
    pub fn claim(&self, run: Step, filing: &Filing) -> Answer {
        let claim = self.label(run, filing);
        let mut codes = claim.as_ref().err().cloned().unwrap_or_default();
        codes.extend(self.check_service(run, filing.service).err().into_iter().flatten());
        let claim = claim.ok().filter(|_| codes.is_empty()).ok_or(codes)?;
        let twin = self.of_run(run).map(|(step, _)| step).find(|step| {
            self.stored(*step).is_some_and(|old| {
                is_same_key(old.filing.service, filing.service)
                    && (old.filing.claim_type, &old.filing.fields, old.filing.supersedes)
                        == (filing.claim_type, &filing.fields, filing.supersedes)
                    && cited(&old.filing) == cited(filing)
                    && !self.is_erased(*step)
            })
        });
        if let Some(twin) = twin {
            return Ok((Event::new(What::Nothing), Outcome::Filed(self.labelled(twin))));
        }
        let is_barred = filing.supersedes.is_some_and(|old| !self.may_supersede(&claim, old));
        refuse_if([(is_barred, Code::CannotSupersede)])?;
        Ok(self.file(claim, Vec::new(), self.is_exposed(run, self.events.len())))
    }

    fn check_service(&self, run: Step, service: Word) -> Result<(), Vec<Code>> {
        let listed = self.start(run).limits.services.as_ref();
        let is_outside = listed.is_some_and(|all| !all.iter().any(|one| is_same_key(one, service)));
        refuse_if([(is_outside, Code::OutOfScope)])
    }

    pub fn file(&self, claim: Stored, draws_on: Vec<Step>, born_revoked: bool) -> (Event, Outcome) {
        let mut labelled = self.describe(self.events.len(), &claim, self.now);
        labelled.reasons.extend(born_revoked.then_some(Quarantine::Revoked));
        let event = Event::showing(What::Claim(claim), Trusted, draws_on);
        (Event { born_revoked, ..event }, Outcome::Filed(labelled))
    }

    fn label(&self, run: Step, filing: &Filing) -> Result<Stored, Vec<Code>> {
        let cited = cited(filing);
        let origins: Vec<Origin> =
            cited.iter().filter_map(|of| self.as_evidence(run, *of)).collect();
        let (mut values, mut quotes) = (Fields::new(), Vec::new());
        for (name, field) in &filing.fields {
            match *field {
                Field::Written(value) => values.extend([(*name, value)]),
                Field::Quote(of, path) => {
                    let place = self.quoted(run, of, path);
                    values.extend(place.as_ref().map(|place| (*name, place.value)));
                    quotes.extend(place);
                }
            }
        }
        let fits = filing.fields.contains_key("cause")
            && filing.fields.keys().all(|name| ["cause", "remedy"].contains(name));
        refuse_if([
            (!["lesson", "profile"].contains(&filing.claim_type), Code::UnknownType),
            (!fits, Code::InvalidFields),
            (cited.iter().all(|of| self.fetch(*of).is_none()), Code::NoEvidence),
            (origins.len() < cited.len(), Code::UnknownEvidence),
            (cited.iter().any(|of| self.is_revoked(*of)), Code::Revoked),
            (values.len() < filing.fields.len(), Code::UnknownPath),
        ])?;

        let run_origin = self.origin(run);
        let is_fact = quotes.len() == values.len()
            && quotes.iter().all(|place| place.label != Label::Computed);
        let (kind, cited_origin, origin) = if is_fact {
            let quoted = worst(quotes.iter().map(|place| place.origin));
            (
                Kind::Fact,
                quoted,
                worst([quoted, if run_origin == Trusted { Trusted } else { Steered }]),
            )
        } else {
            let cited = worst(origins);
            (Kind::Inference, cited, worst([cited, run_origin]))
        };
        let ungrounded = !is_fact && values.values().any(|value| self.is_ungrounded(run, value));
        let (filing, tenant) = (filing.clone(), self.tenant(run));
        let beneath = |of| self.stored(of).map_or(BTreeSet::from([of]), |c| c.rests_on.clone());
        let rests_on: BTreeSet<Step> = cited.into_iter().flat_map(beneath).collect();
        let quote = |field: &Field| match *field {
            Field::Quote(of, path) => Some((of, path)),
            Field::Written(_) => None,
        };
        let quotes: Option<Vec<_>> =
            is_fact.then(|| filing.fields.values().filter_map(quote).collect());
        let stale_when_filed = rests_on.iter().any(|old| {
            let mut versions =
                self.kept().rev().map(|(new, _)| new).filter(|new| !self.is_reached(*new));
            versions.find_map(|new| self.differs(*old, new, origin, &quotes)) == Some(true)
        });
        Ok(Stored {
            filing,
            tenant,
            values,
            kind,
            origin,
            cited_origin,
            ungrounded,
            rests_on,
            stale_when_filed,
            copies: None,
            quotes,
        })
    }

    fn quoted(&self, run: Step, of: Step, path: Word) -> Option<Place> {
        self.places(self.sight(run, of)?).into_iter().find(|place| place.name == path)
    }

    pub fn recalled(&self, run: Step) -> impl Iterator<Item = Step> {
        let recalls = self.of_run(run).filter(|(_, event)| matches!(event.what, What::Recall));
        recalls.flat_map(|(_, event)| event.draws_on.iter().copied())
    }

    /// The origin that citing it brings, if the run was shown it.
    pub fn as_evidence(&self, run: Step, of: Step) -> Option<Origin> {
        match self.stored(of) {
            Some(claim) => {
                self.recalled(run).any(|recalled| recalled == of).then_some(claim.origin)
            }
            None => self.sight(run, of).map(|sight| self.sight_origin(sight)),
        }
    }

    fn may_supersede(&self, new: &Stored, id: Step) -> bool {
        self.stored(id).is_some_and(|old| {
            old.tenant == new.tenant
                && is_same_key(old.filing.service, new.filing.service)
                && worst([old.origin, new.origin]) == old.origin
                && (new.kind != Kind::Inference || old.kind == Kind::Inference)
                && (!(new.ungrounded || new.stale_when_filed)
                    || old.ungrounded
                    || self.is_stale(id, old))
        }) && !self.is_erased(id)
    }

    /// The endorsed copies that stand for a claim, newest first.
    pub fn copies(&self, original: Step) -> impl Iterator<Item = Step> {
        self.kept().rev().map(|(step, _)| step).filter(move |copy| {
            self.stored(*copy).is_some_and(|claim| claim.copies == Some(original))
                && self.labelled(*copy).reasons.is_empty()
        })
    }

    pub fn is_superseded(&self, old: Step) -> bool {
        self.all().any(|(new, _)| {
            self.stored(new).is_some_and(|claim| claim.filing.supersedes == Some(old))
                && !self.is_revoked(new)
        })
    }

    /// Whether `new` differs from `old` for a claim of this origin. `None` unless both are
    /// versions of one document, and `new` is of good enough origin to count.
    fn differs(
        &self,
        old: Step,
        new: Step,
        claim: Origin,
        quotes: &Option<Vec<(Step, Word)>>,
    ) -> Option<bool> {
        let (before, after) = (self.fetch(old)?, self.fetch(new)?);
        let document =
            |of: Step| Some((self.tenant(self.events[of].run?), self.trusted(of, "id")?.value));
        let What::Observe { caller, .. } = self.events[new].what else { return None };
        let counts = (before.source, after.source) == ("runbook", "runbook")
            && document(old)? == document(new)?
            && (caller == Trusted || claim != Trusted);
        let has_changed =
            |(of, path): &(Step, Word)| *of == old && before.body.get(path) != after.body.get(path);
        counts.then(|| match (quotes, claim) {
            (Some(quotes), _) => quotes.iter().any(has_changed),
            (_, Untrusted) => before.body != after.body,
            _ => before.body.get("state") != after.body.get("state"),
        })
    }

    pub fn is_stale(&self, id: Step, claim: &Stored) -> bool {
        // A revoked claim never comes back, so it stays as it was.
        let revocation = self.spreads().find(|(_, spread)| spread.revoked.contains(&id));
        let end = revocation.map_or(self.events.len(), |(step, _)| step);
        let end = if self.events.get(id).is_some_and(|e| e.born_revoked) { id } else { end };
        let is_outdated = |old: &Step| {
            (id..end).any(|new| self.differs(*old, new, claim.origin, &claim.quotes) == Some(true))
        };
        claim.stale_when_filed || claim.rests_on.iter().any(is_outdated)
    }

    fn describe(&self, id: Step, claim: &Stored, filed: u64) -> Labelled {
        let Stored { kind, origin, cited_origin, .. } = *claim;
        let expires = kind == Kind::Inference && claim.filing.claim_type == "lesson";
        let reasons = [
            (origin == Steered, Quarantine::Steered),
            (origin == Untrusted, Quarantine::Untrusted),
            (claim.ungrounded, Quarantine::Ungrounded),
            (self.is_stale(id, claim), Quarantine::Stale),
            (expires && self.now >= filed + LESSON_SECONDS, Quarantine::Expired),
            (self.is_revoked(id), Quarantine::Revoked),
        ];
        let reasons = reasons.iter().filter(|reason| reason.0).map(|reason| reason.1).collect();
        Labelled { id, fields: owned(&claim.values), kind, origin, cited_origin, reasons }
    }

    pub fn labelled(&self, id: Step) -> Labelled {
        self.describe(id, self.stored(id).expect("a claim"), self.events[id].time)
    }

    /// Every claim that a run may recall under a key, best first.
    pub fn lookup(&self, tenant: Word, service: Word) -> Vec<Labelled> {
        let is_live = |(id, event): &(Step, &Event)| {
            self.stored(*id).is_some_and(|claim| {
                claim.tenant == tenant && is_same_key(claim.filing.service, service)
            }) && !(event.pruned || self.is_revoked(*id) || self.is_superseded(*id))
        };
        let mut claims: Vec<_> =
            self.all().filter(is_live).map(|(id, _)| self.labelled(id)).collect();
        claims.sort_by_key(|claim| {
            let origin = [Trusted, Steered, Untrusted].iter().position(|o| *o == claim.origin);
            (!claim.reasons.is_empty(), origin, claim.kind == Kind::Inference, Reverse(claim.id))
        });
        claims
    }

    pub fn recall(&self, run: Step, service: Word, clean: bool, limit: usize) -> Answer {
        self.check_service(run, service)?;
        let mut claims = self.lookup(self.tenant(run), service);
        claims.retain(|claim| !clean || claim.reasons.is_empty());
        claims.retain(|claim| self.copies(claim.id).next().is_none());
        claims.truncate(limit);
        let brings = worst(claims.iter().map(|claim| claim.origin));
        let event = Event::showing(What::Recall, brings, claims.iter().map(|c| c.id).collect());
        Ok((event, Outcome::Recalled(claims, worst([self.origin(run), brings]))))
    }
}
