//! Dropping what is old: whole events where nothing links to them, and otherwise their content.

mod content;
mod plan;

use super::{GapHash, Ledger, Result, keys, rows};
use crate::model::Id;
use crate::model::event::{Act, Entry, Gap, Head, Row};
use crate::storage::Table;

pub(crate) use plan::Plan;

impl Ledger<'_> {
    /// Carries out a plan, joins gaps that touch, and gives the hash of all that is now missing.
    pub(crate) fn prune(&mut self, plan: &Plan) -> Result<Id> {
        self.flush()?;
        self.recent.forget_events();
        self.forget_counts()?;
        let mut hash = GapHash::default();
        let mut open: Option<Gap> = None;
        let mut before = Head::EMPTY;
        while before != self.head {
            for entry in self.records().entries_after(before.position)? {
                let Head { position: last, id } = entry.head();
                self.sum_up(before.position, last, 0)?;
                match &entry {
                    Entry::Event(event) if plan.dropped.binary_search(&last).is_err() => {
                        self.close_gap(open.take(), &mut hash)?;
                        self.count(event)?;
                        let is_emptied = plan.emptied.binary_search(&last).is_ok();
                        if is_emptied {
                            let marks = self.records().marks(last)?;
                            self.rewrite((event, marks), Some(event.pruned()), marks)?;
                        }
                        if is_emptied || event.is_pruned() {
                            hash.add_emptied(last);
                        }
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
