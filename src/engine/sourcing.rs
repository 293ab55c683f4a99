//! Looking through a run's record for the source of an argument (rule 11).

use std::collections::HashMap;

use super::context::Context;
use super::family::Family;
use crate::ledger::Records;
use crate::model::event::{Position, Sight};
use crate::model::{Error, Origin};
use crate::policy::{Argument, Place};
use crate::rules::gate::sources::{Demand, Sourcing, gives};
use crate::rules::seen::Seen;
use crate::rules::tokens::Wanted;

type Result<T> = std::result::Result<T, Error>;

/// What one search leaves for the next.
#[derive(Default)]
pub(super) struct Searches {
    family: Family,
    /// For a condition, an origin and a value, how many places are known not to give it. A value
    /// that every result echoes would otherwise have them all read at each step.
    ruled_out: HashMap<(Place, Origin, blake3::Hash), usize>,
}

impl Searches {
    pub(super) fn weight(&self) -> usize {
        self.family.weight() + self.ruled_out.len() * 64
    }
}

struct Search<'a> {
    context: &'a Context,
    records: Records<'a>,
    argument: &'a Argument,
    kept: &'a mut Searches,
    has_caught_up: bool,
    /// The items of a list mostly have one source.
    last_read: Option<Seen>,
}

impl Context {
    pub(super) fn sourcing<'v>(
        &self,
        records: Records<'_>,
        argument: &Argument,
        demands: Vec<Demand<'v>>,
    ) -> Result<Sourcing<'v>> {
        let kept = &mut *self.indexes.searches.borrow_mut();
        let mut search = Search {
            context: self,
            records,
            argument,
            kept,
            has_caught_up: false,
            last_read: None,
        };
        let mut found = Vec::new();
        for demand in demands {
            match search.source_of(&demand)? {
                Some(source) => found.push(source),
                None => return Ok(Sourcing { found, lacking: Some(demand) }),
            }
        }
        Ok(Sourcing { found, lacking: None })
    }
}

impl Search<'_> {
    fn source_of(&mut self, demand: &Demand<'_>) -> Result<Option<Position>> {
        let Demand { wanted: Some(wanted), worst } = demand else { return Ok(None) };
        for origin in Origin::ALL.into_iter().filter(|origin| origin <= worst) {
            if let Some(source) = self.first_source(wanted, origin)? {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    /// Oldest first, since what came before the model wrote a value cannot be its echo.
    fn first_source(&mut self, wanted: &Wanted<'_>, origin: Origin) -> Result<Option<Position>> {
        let (places, sights) = self.context.places();
        let key = (self.argument.place, origin, blake3::hash(format!("{wanted:?}").as_bytes()));
        let first = self.kept.ruled_out.get(&key).copied().unwrap_or(0);
        let mut made_up = None;
        for place in places.candidates(wanted, origin, first) {
            let position = sights[place].observation;
            // An observation that was revealed late may still be older.
            if made_up.is_some_and(|written| written < position) {
                continue;
            }
            if self.gives(sights[place], wanted, origin)? {
                made_up = match origin {
                    Origin::Untrusted => self.made_up(wanted, position)?,
                    Origin::Trusted | Origin::Steered => None,
                };
                if made_up.is_none() {
                    return Ok(Some(position));
                }
            } else if made_up.is_none() {
                self.kept.ruled_out.insert(key, place + 1);
            }
        }
        Ok(None)
    }

    fn gives(&mut self, sight: Sight, wanted: &Wanted<'_>, origin: Origin) -> Result<bool> {
        let seen = match self.last_read.take().filter(|seen| seen.sight() == sight) {
            Some(seen) => self.last_read.insert(seen),
            None => self.last_read.insert(self.records.seen(sight)?),
        };
        let policy = self.context.policy.declared();
        Ok(!seen.marks.revoked && gives(seen, wanted, origin, self.argument, policy))
    }

    /// Where, before `end`, a model of the family wrote `wanted` with no source for it. A child or
    /// a restart that reads again what its elder read and used is not hearing an echo.
    fn made_up(&mut self, wanted: &Wanted<'_>, end: Position) -> Result<Option<Position>> {
        if !std::mem::replace(&mut self.has_caught_up, true) {
            self.kept.family.catch_up(self.records, self.context.run)?;
        }
        let family = &self.kept.family;
        let Some(written) = family.first_writing(self.records, wanted, end)? else {
            return Ok(None);
        };
        let earlier = family.shown_to_others(self.argument.sources.as_deref(), written);
        for sight in Vec::from_iter(earlier) {
            for origin in Origin::ALL {
                if self.gives(sight, wanted, origin)? {
                    return Ok(None);
                }
            }
        }
        Ok(Some(written))
    }
}
