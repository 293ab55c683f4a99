//! Dropping what is old and that nothing rests on.
//!
//! The unit is a family of runs, whose members share a count of uses, or an endorsed claim. What
//! is left must replay to the same state, so a unit stays if a kept one drew on it, and also if it
//! left a mark on a kept claim. A receipt goes with any event that it tells of.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{GapHash, Ledger, Records, Result, keys, rows};
use crate::model::event::{Act, Entry, Event, Gap, Head, Position, Row};
use crate::model::note::Note;
use crate::model::time::Millis;
use crate::model::{Id, Origin};
use crate::rules::recall::is_expired;
use crate::storage::Table;

impl Records<'_> {
    fn unit(self, event: &Event) -> Result<Option<Position>> {
        Ok(match event.header.run {
            Some(run) => Some(self.run(run)?.family),
            None => event.filing().map(|_| event.position),
        })
    }

    /// Without it, a later call could be allowed, or a proof be lost.
    fn bears_on_the_gate(self, event: &Event, now: Millis) -> Result<bool> {
        let is_counted = |note: &Note| matches!(note, Note::Counted { until, .. } if *until >= now);
        if event.header.notes.iter().any(is_counted) {
            return Ok(true);
        }
        let Some(attempt) = event.attempt() else { return Ok(false) };
        let marks = self.marks(event.position)?;
        Ok(attempt.after_lapse
            || marks.failed.is_some()
            || (marks.worked.is_some() && attempt.approved)
            || self.latest_success(attempt.remedy)? == Some(event.position))
    }

    /// The positions of the events to drop, ascending.
    pub(crate) fn prunable(self, idle_since: Millis, now: Millis) -> Result<Vec<Position>> {
        let mut members: HashMap<Position, Vec<Position>> = HashMap::new();
        let mut needs: HashMap<Position, HashSet<Position>> = HashMap::new();
        let (mut kept, mut receipts) = (HashSet::new(), Vec::new());
        let mut calls = OtherCalls::default();
        self.each_run(|run| {
            kept.extend(run.open.then_some(run.family));
            calls.open_runs.extend(run.open.then_some(run.position));
            Ok(())
        })?;
        self.each_event(|event| {
            if let Act::Receipt { links, .. } = &event.header.act {
                receipts.push((event.position, event.header.time, links.clone()));
            }
            let Some(unit) = self.unit(&event)? else { return Ok(()) };
            members.entry(unit).or_default().push(event.position);
            calls.follow(&event, unit)?;
            let is_live = match event.filing() {
                Some(filing) if !is_expired(event.header.time, filing.lifetime, now) => {
                    !self.marks(event.position)?.is_hidden()
                }
                _ => false,
            };
            if is_live || self.bears_on_the_gate(&event, now)? || event.header.time > idle_since {
                kept.insert(unit);
            }
            let unit_at = |position| match self.try_event(position)? {
                Some(other) => self.unit(&other),
                None => Ok(None),
            };
            for drawn_on in event.draws_on() {
                needs.entry(unit).or_default().extend(unit_at(drawn_on)?);
            }
            // Without the newest version, a claim filed later on this one would not be stale.
            for version in event.documents()? {
                for origin in Origin::ALL {
                    if let Some((newest, _)) = self.newest_version(version, origin)? {
                        needs.entry(unit).or_default().extend(unit_at(newest)?);
                    }
                }
            }
            for marked in claims_marked_by(&event) {
                if let Some(marked) = unit_at(marked)? {
                    needs.entry(marked).or_default().insert(unit);
                }
            }
            Ok(())
        })?;

        let mut kept = Vec::from_iter(kept.into_iter().chain(calls.needed()));
        while let Some(unit) = kept.pop() {
            members.remove(&unit);
            kept.extend(needs.remove(&unit).into_iter().flatten());
        }
        let mut doomed: Vec<Position> = members.into_values().flatten().collect();
        doomed.sort_unstable();
        receipts.retain(|(_, time, links)| match links[..] {
            [] => *time <= idle_since,
            _ => links.iter().any(|link| doomed.binary_search(link).is_ok()),
        });
        doomed.extend(receipts.into_iter().map(|(position, ..)| position));
        doomed.sort_unstable();
        Ok(doomed)
    }
}

/// The calls that keep an open run from taking another's success for its own (rule 19).
#[derive(Default)]
struct OtherCalls {
    open_runs: BTreeSet<Position>,
    /// For each tenant and target, the unit of the latest call, and whether its run is open.
    latest: HashMap<(String, Id), (Position, bool)>,
    units: Vec<Position>,
}

impl OtherCalls {
    fn follow(&mut self, event: &Event, unit: Position) -> Result<()> {
        let is_in_reach = self.open_runs.first().is_some_and(|first| *first < event.position);
        for note in event.header.notes.iter().filter(|_| is_in_reach) {
            let Note::Call { tenant } = note else { continue };
            let is_open = event.header.run.is_some_and(|run| self.open_runs.contains(&run));
            let cuts_short = match event.asked()?.target {
                Some(target) => {
                    let before = self.latest.insert((tenant.clone(), target), (unit, is_open));
                    before.is_some_and(|(_, was_open)| was_open)
                }
                // An erased call might have been on any target.
                None => true,
            };
            self.units.extend(cuts_short.then_some(unit));
        }
        Ok(())
    }

    /// Each that follows an open run's call, and the latest, which outdates a reading of the fault.
    fn needed(self) -> impl Iterator<Item = Position> {
        self.units.into_iter().chain(self.latest.into_values().map(|(unit, _)| unit))
    }
}

fn claims_marked_by(event: &Event) -> Vec<Position> {
    let mut claims = match &event.header.act {
        Act::Observe(observe) => observe.outdates.clone(),
        Act::Endorse { claim } => vec![*claim],
        _ => Vec::new(),
    };
    claims.extend(event.supersedes().chain(event.disputes()));
    claims
}

impl Ledger<'_> {
    /// Replaces the events at `doomed` with gaps, and joins gaps that touch.
    pub(crate) fn prune(&mut self, doomed: &[Position]) -> Result<Id> {
        self.flush()?;
        self.recent.forget_events();
        let mut hash = GapHash::default();
        let mut open: Option<Gap> = None;
        let mut before = Head::EMPTY;
        while before != self.head {
            for entry in self.records().entries_after(before.position)? {
                let Head { position: last, id } = entry.head();
                match &entry {
                    Entry::Event(_) if doomed.binary_search(&last).is_err() => {
                        self.close_gap(open.take(), &mut hash)?;
                    }
                    _ => {
                        self.drop_entry(&entry)?;
                        let first =
                            Gap { first: before.position + 1, id_before: before.id, last, id };
                        open = Some(Gap { last, id, ..open.unwrap_or(first) });
                    }
                }
                before = entry.head();
            }
        }
        self.close_gap(open, &mut hash)?;
        Ok(hash.finish())
    }

    fn drop_entry(&mut self, entry: &Entry) -> Result<()> {
        if let Entry::Event(event) = entry {
            for (key, value) in rows::of(event, self.records().marks(event.position)?)? {
                self.remove_row(&key, &value)?;
            }
            if matches!(event.header.act, Act::Begin { .. }) {
                self.writer.remove(Table::State, &keys::runs().number(event.position))?;
            }
        }
        self.writer.remove(Table::Log, &entry.head().position.to_be_bytes())
    }

    fn close_gap(&mut self, gap: Option<Gap>, hash: &mut GapHash) -> Result<()> {
        let Some(gap) = gap else { return Ok(()) };
        hash.add(&gap);
        self.put_entry(gap.last, &Row::Gap(gap))
    }
}
