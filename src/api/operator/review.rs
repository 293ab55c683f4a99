//! The claims that a store holds, and the queue of what waits for a person.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::api::{Operator, Question, Record};
use crate::engine::asks::waits;
use crate::ledger::Records;
use crate::model::memory::Topic;
use crate::model::text::fold;
use crate::model::{ClaimId, Error, Kind, Memory, Quarantine, Result};
use crate::policy::{Keys, Names};

/// Which claims [`Operator::claims`] and [`Operator::review_where`] give. Each call narrows it.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClaimFilter {
    limit: usize,
    tenant: Option<String>,
    service: Option<String>,
    fault_family: Option<String>,
    claim_type: Option<String>,
    reason: Option<Quarantine>,
}

impl ClaimFilter {
    /// The latest `limit` that match.
    pub fn latest(limit: usize) -> Self {
        Self {
            limit,
            tenant: None,
            service: None,
            fault_family: None,
            claim_type: None,
            reason: None,
        }
    }

    /// Only this tenant's.
    pub fn tenant(self, tenant: &str) -> Self {
        Self { tenant: Some(fold(tenant)), ..self }
    }

    /// Only those under this service, in any of its spellings.
    pub fn service(self, service: impl Into<String>) -> Self {
        Self { service: Some(service.into()), ..self }
    }

    /// Only those under this fault family, in any of its spellings.
    pub fn fault_family(self, family: impl Into<String>) -> Self {
        Self { fault_family: Some(family.into()), ..self }
    }

    /// Only those of this type.
    pub fn of_type(self, claim_type: impl Into<String>) -> Self {
        Self { claim_type: Some(claim_type.into()), ..self }
    }

    /// Only those that are quarantined for this reason.
    pub fn quarantined_as(self, reason: Quarantine) -> Self {
        Self { reason: Some(reason), ..self }
    }

    fn admits_key(&self, keys: &Keys, tenant: &str, key: Option<(&str, &str)>) -> bool {
        let is = |names: &Names, wanted: &Option<String>, own: Option<&str>| {
            wanted
                .as_ref()
                .is_none_or(|wanted| own.is_some_and(|own| names.name(wanted) == names.name(own)))
        };
        self.tenant.as_ref().is_none_or(|wanted| wanted == tenant)
            && is(&keys.services, &self.service, key.map(|key| key.0))
            && is(&keys.fault_families, &self.fault_family, key.map(|key| key.1))
    }

    fn admits(&self, keys: &Keys, memory: &Memory) -> bool {
        self.admits_key(keys, memory.tenant(), Some((memory.service(), memory.fault_family())))
            && self.claim_type.as_ref().is_none_or(|wanted| wanted == memory.claim_type())
            && self.reason.is_none_or(|reason| memory.reasons().contains(&reason))
    }
}

/// What waits for an operator.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Quarantined claims that nobody has endorsed, newest first.
    pub claims: Vec<Memory>,
    /// The unanswered `ask` decisions of open runs, newest first.
    pub approvals: Vec<Record>,
    /// Those claims by key, with repeats folded. The limit counts rows here, and not repeats.
    pub groups: Vec<ReviewGroup>,
    /// The rows that the limit left out of `groups`.
    pub more: usize,
    /// The disputes that nobody has settled, newest first.
    pub disputes: Vec<Dispute>,
    /// Those decisions, with all that is needed to answer them.
    pub questions: Vec<Question>,
}

/// The claims under one key that wait for an operator.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReviewGroup {
    /// The tenant.
    pub tenant: String,
    /// The service, by its listed name.
    pub service: String,
    /// The fault family, by its listed name.
    pub fault_family: String,
    /// Newest first.
    pub rows: Vec<Folded>,
}

/// A claim, and those that say the same word for word.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Folded {
    /// The newest.
    pub claim: Memory,
    /// The others.
    pub repeats: Vec<ClaimId>,
}

/// Two claims that contradict each other. Endorse the new one, or dismiss either.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Dispute {
    /// The claim that was disputed.
    pub old: Memory,
    /// The claim that disputes it.
    pub new: Folded,
}

impl Operator {
    /// The claims that a recall could return, newest first, with personal ones and those that an
    /// endorsed copy stands for.
    pub fn claims(&self, filter: ClaimFilter) -> Result<Vec<Memory>> {
        let now = self.engine.clock.now();
        self.engine.read(|records| {
            let (policy, mut latest) = (self.engine.current_policy(records)?, BTreeMap::new());
            records.each_claim(now, |memory| {
                if filter.admits(&policy.declared().keys, &memory) {
                    latest.insert(memory.position, memory);
                }
                if latest.len() > filter.limit {
                    latest.pop_first();
                }
                Ok(())
            })?;
            let with_disputes = |memory: Memory| {
                let opponents = records.opponents(&memory, memory.user(), now)?;
                Ok(Memory {
                    disputed_with: opponents.iter().map(|(other, _)| other.id).collect(),
                    ..memory
                })
            };
            latest.into_values().rev().map(with_disputes).collect()
        })
    }

    /// The latest `limit` of each kind of thing that waits.
    pub fn review(&self, limit: usize) -> Result<Review> {
        self.review_where(ClaimFilter::latest(limit))
    }

    /// As [`review`](Self::review), narrowed. An `ask` is matched by its tenant and its key.
    pub fn review_where(&self, filter: ClaimFilter) -> Result<Review> {
        let now = self.engine.clock.now();
        self.engine.read(|records| {
            let policy = self.engine.current_policy(records)?;
            let keys = &policy.declared().keys;
            let waiting = self.waiting_claims(records, keys, &filter)?;
            let claims = waiting.iter().take(filter.limit).cloned().collect();
            let rows =
                folded(waiting, |memory| (keys.renamed(&memory.topic), memory.words().to_owned()));
            let more = rows.len().saturating_sub(filter.limit);

            let (mut approvals, mut questions) = (Vec::new(), Vec::new());
            for position in records.pending_asks()?.into_iter().rev() {
                if approvals.len() == filter.limit
                    || filter.claim_type.is_some()
                    || filter.reason.is_some()
                {
                    break;
                }
                let ask = records.event(position)?;
                let run = match ask.header.run.map(|run| records.run(run)).transpose()? {
                    Some(run) if run.open && waits(records, &run, &ask)? => run,
                    _ => continue,
                };
                let (asked, scope) = (ask.asked()?, records.event(run.position)?.scope()?);
                let key = asked.key.as_ref().map(|key| (&*key.service, &*key.fault_family));
                if filter.admits_key(
                    keys,
                    &run.tenant,
                    key.or(scope.service.as_deref().zip(scope.fault_family.as_deref())),
                ) {
                    approvals.push(Record::of(records, &ask, now)?);
                    questions.push(self.question_of(records, &ask)?);
                }
            }
            let groups = grouped(keys, rows.into_iter().take(filter.limit));
            Ok(Review {
                claims,
                approvals,
                groups,
                more,
                disputes: self.disputes(records, keys, &filter)?,
                questions,
            })
        })
    }

    /// Newest first. A repeat of what has been endorsed leaves nothing to decide.
    fn waiting_claims(
        &self,
        records: Records<'_>,
        keys: &Keys,
        filter: &ClaimFilter,
    ) -> Result<Vec<Memory>> {
        let (mut waiting, mut settled) = (Vec::new(), HashSet::new());
        let saying = |memory: &Memory| {
            let Topic { tenant, service, fault_family, .. } = keys.renamed(&memory.topic);
            [tenant, service, fault_family, memory.words().to_owned()]
        };
        records.each_claim(self.engine.clock.now(), |memory| {
            if !memory.quarantined() {
                settled.extend((memory.kind == Kind::Endorsed).then(|| saying(&memory)));
                return Ok(());
            }
            let marks = records.marks(memory.position)?;
            if marks.copies > 0 {
                settled.insert(saying(&memory));
            } else if !marks.endorsed && filter.admits(keys, &memory) {
                waiting.push(memory);
            }
            Ok(())
        })?;
        waiting.retain(|memory| !settled.contains(&saying(memory)));
        waiting.sort_unstable_by_key(|memory| Reverse(memory.position));
        Ok(waiting)
    }

    fn disputes(
        &self,
        records: Records<'_>,
        keys: &Keys,
        filter: &ClaimFilter,
    ) -> Result<Vec<Dispute>> {
        let load = |position| {
            let (Some(event), marks) = (records.try_event(position)?, records.marks(position)?)
            else {
                return Ok(None);
            };
            let memory =
                Memory::of(&event, marks, self.engine.clock.now())?.filter(|_| !marks.is_hidden());
            Ok::<_, Error>(memory.map(|memory| (memory, event.disputes())))
        };
        let (mut new, mut olds) = (Vec::new(), BTreeMap::new());
        for position in records.disputers()? {
            if let Some((memory, Some(old))) =
                load(position)?.filter(|(memory, _)| filter.admits(keys, memory))
                && let Some((old, _)) = load(old)?
            {
                new.push(Memory { disputed_with: vec![old.id], ..memory });
                olds.insert(old.id, old);
            }
        }
        new.sort_unstable_by_key(|memory| Reverse(memory.position));
        let rows = folded(new, |memory| {
            (memory.disputed_with.clone(), memory.topic.user.clone(), memory.words().to_owned())
        });
        let dispute = |new: Folded| {
            Some(Dispute { old: olds.get(new.claim.disputed_with.first()?)?.clone(), new })
        };
        Ok(rows.into_iter().take(filter.limit).filter_map(dispute).collect())
    }
}

/// One row for the claims that are the same by `sameness`, in the place of the first.
fn folded<K: Ord>(claims: Vec<Memory>, sameness: impl Fn(&Memory) -> K) -> Vec<Folded> {
    let (mut rows, mut places) = (Vec::<Folded>::new(), BTreeMap::new());
    for claim in claims {
        let place = *places.entry(sameness(&claim)).or_insert(rows.len());
        match rows.get_mut(place) {
            Some(row) => row.repeats.push(claim.id),
            None => rows.push(Folded { claim, repeats: Vec::new() }),
        }
    }
    rows
}

fn grouped(keys: &Keys, rows: impl Iterator<Item = Folded>) -> Vec<ReviewGroup> {
    let mut by_key: BTreeMap<_, Vec<Folded>> = BTreeMap::new();
    for row in rows {
        by_key.entry(Topic { user: None, ..keys.renamed(&row.claim.topic) }).or_default().push(row);
    }
    let group = |(Topic { tenant, service, fault_family, .. }, rows)| ReviewGroup {
        tenant,
        service,
        fault_family,
        rows,
    };
    by_key.into_iter().map(group).collect()
}
