//! The log, and the state that follows from it.
//!
//! The state table changes only in [`Ledger::apply`], as a function of the event applied. Live
//! calls, `import` and `verify` all go through it.

mod chain;
mod claims;
mod keys;
mod prune;
mod reach;
mod recent;
mod records;
mod rows;

use std::collections::BTreeSet;
use std::mem;
use std::rc::Rc;

use recent::Recent;

use crate::model::Error;
use crate::model::event::{Act, Entry, Event, Gap, Head, Position, Subject};
use crate::model::state::{Marks, RunState};
use crate::rules::revocation::{Hit, marks_after, restores};
use crate::storage::{Table, View, Writer};

pub(crate) use chain::GapHash;
pub(crate) use reach::Reach;
pub(crate) use records::Records;

type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Ledger<'t> {
    writer: Writer<'t>,
    head: Head,
    recent: Recent,
}

impl<'t> Ledger<'t> {
    pub(crate) fn new(writer: Writer<'t>) -> Result<Self> {
        let head = Records::from(writer.view()).head()?;
        Ok(Self { writer, head, recent: Recent::default() })
    }

    pub(crate) fn records(&self) -> Records<'_> {
        Records { view: self.writer.view(), recent: Some(&self.recent) }
    }

    /// Writes what was held back, and gives the tables. It must come before a commit.
    pub(crate) fn flush(&mut self) -> Result<View<'_>> {
        if let Some(run) = self.recent.run.take() {
            let key = keys::runs().number(run.position);
            self.writer.put_record(Table::State, &key, &run)?;
        }
        Ok(self.writer.view())
    }

    pub(crate) fn head(&self) -> Head {
        self.head
    }

    pub(crate) fn clear(&mut self) -> Result<()> {
        self.head = Head::EMPTY;
        self.recent = Recent::default();
        self.writer.clear()
    }

    /// Appends an event that follows the head. `run` is the state of its run before it, if it
    /// goes on with one.
    pub(crate) fn apply(&mut self, event: &Rc<Event>, run: Option<&mut RunState>) -> Result<()> {
        self.put_event(event)?;
        self.recent.add(event);
        self.head = Head { position: event.position, id: event.id };
        for (key, value) in rows::of(event, Marks::default())? {
            self.writer.put(Table::State, &key, &value)?;
        }
        if let Some(run) = run {
            run.follow(event);
            self.put_run(run)?;
        }
        match &event.header.act {
            Act::Policy { hash } => {
                self.writer.put_record(Table::State, &keys::current_policy(), hash)
            }
            Act::Begin { .. } => self.put_run(&self.records().begun_by(event)?),
            Act::Observe(observe) => {
                self.mark_all(observe.decision, |marks| marks.answered = true)?;
                self.mark_all(observe.outdates.iter().copied(), |marks| marks.stale = true)
            }
            Act::Claim(filing) => self.mark_all(filing.supersedes, |marks| marks.superseded += 1),
            Act::Approve { decision } => self.mark_all([*decision], |marks| marks.answered = true),
            Act::Endorse { claim } => self.mark_all([*claim], |marks| marks.endorsed = true),
            Act::Revoke(subject) => self.revoke(subject, false),
            Act::Erase(subject) => self.revoke(subject, true),
            _ => Ok(()),
        }
    }

    /// Fills an empty state table from the log.
    pub(crate) fn rebuild(&mut self) -> Result<()> {
        let end = mem::replace(&mut self.head, Head::EMPTY);
        while self.head != end {
            for entry in self.records().entries_after(self.head.position)? {
                match entry {
                    Entry::Gap(gap) => self.apply_gap(gap)?,
                    Entry::Event(event) => {
                        let run = event.header.run.filter(|run| *run != event.position);
                        let mut run = run.map(|run| self.records().run(run)).transpose()?;
                        self.apply(&Rc::new(event), run.as_mut())?;
                    }
                }
            }
        }
        Ok(())
    }

    pub(crate) fn apply_gap(&mut self, gap: Gap) -> Result<()> {
        self.head = Head { position: gap.last, id: gap.id };
        self.put_entry(gap.last, &Entry::Gap(gap))
    }

    fn revoke(&mut self, subject: &Subject, erase: bool) -> Result<()> {
        let reach = Reach::of(self.records(), subject, erase)?;
        for &position in reach.runs.keys() {
            let mut run = self.records().run(position)?;
            run.reach(self.head.position, erase && reach.revoked.contains(&position));
            self.put_run(&run)?;
        }
        for &position in reach.revoked.union(&reach.reached) {
            let event = self.records().event(position)?;
            let before = self.records().marks(position)?;
            let (revoked, reached) =
                (reach.revoked.contains(&position), reach.reached.contains(&position));
            let after = marks_after(&event, before, Hit { revoked, reached, erasing: erase });
            self.remark(&event, before, after)?;
            let restored = restores(&event, before, after);
            self.mark_all(restored, |old| old.superseded = old.superseded.saturating_sub(1))?;
            if erase {
                let receipts = self.records().positions(&keys::receipts_of(position))?;
                self.mark_all(receipts, |receipt| receipt.erased = true)?;
            }
        }
        Ok(())
    }

    /// Events that were pruned since are passed over, as the log is replayed.
    fn mark_all(
        &mut self,
        positions: impl IntoIterator<Item = Position>,
        change: impl Fn(&mut Marks),
    ) -> Result<()> {
        for position in positions {
            if let Some(event) = self.records().try_event(position)? {
                let before = self.records().marks(position)?;
                let mut marks = before;
                change(&mut marks);
                self.remark(&event, before, marks)?;
            }
        }
        Ok(())
    }

    fn remark(&mut self, event: &Event, before: Marks, after: Marks) -> Result<()> {
        self.recent.forget_events();
        let old = rows::of(event, before)?;
        let new = if after.erased {
            let erased = event.erased();
            self.put_event(&erased)?;
            rows::of(&erased, after)?
        } else {
            rows::of(event, after)?
        };
        let [old, new] = [old, new].map(BTreeSet::from_iter);
        for (key, _) in old.difference(&new) {
            self.writer.remove(Table::State, key)?;
        }
        new.difference(&old).try_for_each(|(key, value)| self.writer.put(Table::State, key, value))
    }

    fn put_event(&mut self, event: &Event) -> Result<()> {
        self.put_entry(event.position, &Entry::Event(event))
    }

    fn put_entry(&mut self, position: Position, entry: &Entry<&Event>) -> Result<()> {
        self.writer.put_record(Table::Log, &position.to_be_bytes(), entry)
    }

    fn put_run(&mut self, run: &RunState) -> Result<()> {
        if self.recent.run.as_ref().is_some_and(|held| held.position != run.position) {
            self.flush()?;
        }
        self.recent.run = Some(run.clone());
        Ok(())
    }
}
