//! The log, and the state that follows from it.
//!
//! The state table changes only in [`Ledger::apply`], as a function of the event applied. Live
//! calls, `import` and `verify` all go through it.

mod claims;
mod keys;
mod prune;
mod reach;
mod recent;
mod records;
mod rows;

use std::collections::BTreeSet;
use std::rc::Rc;

use recent::Recent;

use crate::model::event::{Act, Body, Entry, Event, Gap, Head, Header, Position, Start, Subject};
use crate::model::{Error, Origin};
use crate::storage::{Table, View, Writer};

pub(crate) use claims::is_expired;
pub(crate) use prune::GapHash;
pub(crate) use reach::Reach;
pub(crate) use records::Records;
pub(crate) use rows::{Marks, RunRow};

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
    pub(crate) fn apply(&mut self, event: &Rc<Event>, run: Option<&mut RunRow>) -> Result<()> {
        self.put_event(event)?;
        self.recent.add(event);
        self.head = Head { position: event.position, id: event.id };
        for (key, value) in rows::of(event, Marks::default())? {
            self.writer.put(Table::State, &key, &value)?;
        }
        if let Some(run) = run {
            run.last = event.position;
            run.origin = run.origin.max(event.header.origin);
            run.failed |= event.header.act == Act::Reply { fails_run: true };
            run.open &= !matches!(event.header.act, Act::Conclude | Act::Close);
            self.put_run(run)?;
        }
        match &event.header.act {
            Act::Policy { hash } => {
                self.writer.put_record(Table::State, &keys::current_policy(), hash)
            }
            Act::Begin { .. } => self.put_run(&RunRow::begun_by(event, self.records())?),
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

    pub(crate) fn apply_gap(&mut self, gap: Gap) -> Result<()> {
        self.head = Head { position: gap.last, id: gap.id };
        self.put_entry(gap.last, &Entry::Gap(gap))
    }

    fn revoke(&mut self, subject: &Subject, erase: bool) -> Result<()> {
        let reach = Reach::of(self.records(), subject, erase)?;
        for &position in reach.runs.keys() {
            let mut run = self.records().run(position)?;
            // Without its scope it cannot go on.
            run.open &= !(erase && reach.revoked.contains(&position));
            run.origin = Origin::Untrusted;
            run.revoked_at = Some(self.head.position);
            self.put_run(&run)?;
        }
        for &position in reach.revoked.union(&reach.reached) {
            let event = self.records().event(position)?;
            let before = self.records().marks(position)?;
            let mut marks = before;
            marks.revoked |= reach.revoked.contains(&position);
            marks.reached |= reach.reached.contains(&position);
            marks.erased |= erase
                && match event.header.act {
                    // A scope is the host's word, and derives from nothing that a run saw.
                    Act::Begin { .. } => reach.revoked.contains(&position),
                    Act::Approve { .. } => false,
                    _ => event.body != Body::Empty,
                };
            marks.revoked |= marks.erased;
            self.remark(&event, before, marks)?;
            if marks.revoked && !before.revoked {
                // Poison that pushed a claim aside no longer does.
                let superseded = event.filing().and_then(|filing| filing.supersedes);
                self.mark_all(superseded, |old| old.superseded = old.superseded.saturating_sub(1))?;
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

    fn put_run(&mut self, run: &RunRow) -> Result<()> {
        if self.recent.run.as_ref().is_some_and(|held| held.position != run.position) {
            self.flush()?;
        }
        self.recent.run = Some(run.clone());
        Ok(())
    }
}

impl RunRow {
    pub(crate) fn begun_by(event: &Event, records: Records<'_>) -> Result<Self> {
        let Header { origin, act: Act::Begin { tenant, policy, strict, start }, .. } =
            &event.header
        else {
            return Err(Error::damaged("a run does not start with its beginning"));
        };
        let elder = start.elder().map(|elder| records.run(elder)).transpose()?;
        let is_child = matches!(start, Start::Child { .. });
        Ok(Self {
            position: event.position,
            id: event.id,
            tenant: tenant.clone(),
            policy: *policy,
            family: elder.as_ref().map_or(event.position, |elder| elder.family),
            parent: start.elder().filter(|_| !matches!(start, Start::Restart { .. })),
            origin: *origin,
            open: true,
            strict: *strict,
            failed: is_child && elder.is_some_and(|parent| parent.failed),
            last: event.position,
            revoked_at: None,
        })
    }
}
