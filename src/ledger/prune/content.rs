//! Whose content a prune keeps, and why.
//!
//! What is in use keeps the claims that it cites or was shown, but those do not keep theirs. So a
//! chain of lessons, each drawn from the last, holds on to its last links only.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::ledger::{Records, Result};
use crate::model::event::{Act, Event, Position};
use crate::model::note::Note;
use crate::model::time::{self, Millis};
use crate::model::{Id, Kept, Origin};
use crate::policy::Declarations;
use crate::rules::recall::is_expired;
use crate::rules::remedies::proofs_needed;
use crate::rules::retries::may_be_result;

#[derive(Default)]
pub(super) struct Needs {
    now: Millis,
    /// The most approved successes that any condition asks for.
    proofs: usize,
    /// The longest window of each action's `rate`.
    windows: HashMap<String, Millis>,
    pub open_runs: BTreeSet<Position>,
    found: Vec<(Position, Kept)>,
    remedies: HashMap<Position, Latest>,
    /// For each tenant and target, the latest call since the first open run began, and whether
    /// its own run is open.
    calls: HashMap<(String, Id), (Position, bool)>,
}

/// The attempts by which a remedy stands as it does.
#[derive(Default)]
struct Latest {
    worked: Option<Position>,
    failed: Option<Position>,
    approved: VecDeque<Position>,
}

impl Needs {
    pub(super) fn new(now: Millis) -> Self {
        Self { now, proofs: 1, ..Self::default() }
    }

    /// Keeps what the gate would read under this policy.
    pub(super) fn serve(&mut self, policy: &Declarations) {
        for (name, action) in &policy.actions {
            self.proofs = self.proofs.max(proofs_needed(Some(action)));
            let window = self.windows.entry(name.clone()).or_default();
            *window = action.rate.map_or(0, |rate| time::millis(rate.per)).max(*window);
        }
    }

    pub(super) fn cite(&mut self, position: Position) {
        self.found.push((position, Kept::Cited));
    }

    pub(super) fn follow(&mut self, records: Records<'_>, event: &Event) -> Result<()> {
        if event.is_pruned() {
            return Ok(());
        }
        let position = event.position;
        if let Some(filing) = event.filing()
            && !is_expired(event.header.time, filing.lifetime, self.now)
            && !records.marks(position)?.is_hidden()
        {
            self.found.push((position, Kept::Live));
        }
        for note in &event.header.notes {
            match note {
                Note::Counted { action, until, .. } => {
                    let window = self.windows.get(action).copied().unwrap_or(0);
                    let counts = event.header.time.saturating_add(window).max(*until) >= self.now;
                    self.found.extend(counts.then_some((position, Kept::Counted)))
                }
                Note::Call { tenant } => self.call(tenant, event)?,
                Note::Attempt(attempt) if event.has_content() => {
                    let marks = records.marks(position)?;
                    let latest = self.remedies.entry(attempt.remedy).or_default();
                    if marks.worked.is_some() {
                        latest.worked = Some(position);
                        latest.approved.extend(attempt.approved.then_some(position));
                        latest.approved.drain(..latest.approved.len().saturating_sub(self.proofs));
                    } else if marks.failed.is_some() {
                        latest.failed = Some(position);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// These keep an open run from taking another's success for its own (rule 19): each call that
    /// follows an open run's, and the latest, which outdates a reading of the fault.
    fn call(&mut self, tenant: &str, event: &Event) -> Result<()> {
        if self.open_runs.first().is_none_or(|first| *first > event.position) {
            return Ok(());
        }
        let is_open = event.header.run.is_some_and(|run| self.open_runs.contains(&run));
        let cuts_short = match event.asked()?.target {
            Some(target) => {
                let before = self.calls.insert((tenant.into(), target), (event.position, is_open));
                before.is_some_and(|(_, was_open)| was_open)
            }
            // An erased call might have been on any target.
            None => true,
        };
        self.found.extend(cuts_short.then_some((event.position, Kept::Counted)));
        Ok(())
    }

    /// Adds to the events of open and recent units all that must stay beside them.
    pub(super) fn finish(
        self,
        records: Records<'_>,
        young: HashMap<Position, Kept>,
    ) -> Result<HashMap<Position, Kept>> {
        let attempts = self.remedies.into_values().flat_map(|latest| {
            latest.approved.into_iter().chain(latest.worked).chain(latest.failed)
        });
        let mut found = self.found;
        found.extend(attempts.map(|attempt| (attempt, Kept::Proof)));
        found.extend(self.calls.into_values().map(|(call, _)| (call, Kept::Counted)));
        found.extend(young);

        // Round by round and in order, so that each event has its nearest and strongest reason.
        let mut kept = HashMap::new();
        while !found.is_empty() {
            found.sort_unstable();
            found.retain(|(position, why)| {
                !kept.contains_key(position) && kept.insert(*position, *why).is_none()
            });
            for (position, why) in std::mem::take(&mut found) {
                found.extend(rests_on(records, &*records.event(position)?, why)?);
            }
        }
        Ok(kept)
    }
}

fn rests_on(records: Records<'_>, event: &Event, why: Kept) -> Result<Vec<(Position, Kept)>> {
    let mut needed = Vec::from_iter(event.header.run.map(|run| (run, Kept::Scope)));
    let is_in_use = matches!(why, Kept::Open | Kept::Recent | Kept::Live);
    if is_in_use {
        needed.extend(event.draws_on().into_iter().map(|shown| (shown, Kept::Cited)));
        // It comes back if its successor is revoked.
        for old in event.supersedes() {
            needed.extend(records.try_event(old)?.map(|_| (old, Kept::Cited)));
        }
    }
    for &cited in event.filing().iter().flat_map(|filing| &filing.evidence) {
        if is_in_use || records.event(cited)?.observe().is_some() {
            needed.push((cited, Kept::Cited));
        }
    }
    // Without the newest version, a claim filed later on this one would not be stale.
    for version in event.documents()? {
        for origin in Origin::ALL {
            let newest = records.newest_version(version, origin)?;
            needed.extend(newest.map(|(newest, _)| (newest, Kept::Version)));
        }
    }
    match &event.header.act {
        Act::Begin { start, .. } => needed.extend(start.elder().map(|elder| (elder, Kept::Scope))),
        // These are of its own run, all of which stays.
        _ if is_in_use => {}
        Act::Observe(observe) => needed.extend(observe.decision.map(|call| (call, why))),
        // Only the original says what a copy quotes, and so what makes it stale.
        Act::Endorse { claim } => needed.push((*claim, why)),
        Act::Approve { decision } => needed.push((*decision, why)),
        _ => needed.extend(trial(records, event)?.into_iter().map(|part| (part, why))),
    }
    Ok(needed)
}

/// The approval, readings and result that put an attempt on the track record.
fn trial(records: Records<'_>, event: &Event) -> Result<Vec<Position>> {
    let (Some(attempt), Some(decide)) = (event.attempt(), event.decide()) else {
        return Ok(Vec::new());
    };
    let marks = records.marks(event.position)?;
    let readings = marks.worked.into_iter().chain(marks.failed).map(|judged| judged.reading);
    let mut parts = Vec::from_iter(readings);
    for later in parts.first().copied().into_iter().flat_map(|reading| records.back_from(reading)) {
        let later = later?;
        if later.position <= event.position {
            break;
        }
        parts.extend(may_be_result(&later, event)?.then_some(later.position));
    }
    parts.extend(attempt.fault.into_iter().chain(decide.approval));
    Ok(parts)
}
