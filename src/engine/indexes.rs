//! Indexes of a run's text, each built only when a call needs it.

use std::cell::RefCell;

use super::context::Context;
use super::inputs::{self, Input};
use super::sourcing::Searches;
use crate::advice::Passages;
use crate::grounding::Lexicon;
use crate::ledger::Records;
use crate::model::Error;
use crate::model::event::{Position, Sight};
use crate::policy::Policy;
use crate::rules::places::Places;

type Result<T> = std::result::Result<T, Error>;

#[derive(Default)]
pub(super) struct Indexes {
    lexicon: Lazy<Lexicon>,
    passages: Lazy<Passages>,
    places: Lazy<(Places, Vec<Sight>)>,
    pub searches: RefCell<Searches>,
}

impl Indexes {
    pub(super) fn weight(&self) -> usize {
        self.lexicon.index.weight()
            + self.passages.index.weight()
            + self.places.index.0.weight()
            + self.searches.borrow().weight()
    }
}

#[derive(Default)]
struct Lazy<T> {
    index: T,
    events_read: usize,
}

impl<T> Lazy<T> {
    fn catch_up(
        &mut self,
        records: Records<'_>,
        policy: &Policy,
        events: &[Position],
        learn: impl Fn(&mut T, &Input),
    ) -> Result<&T> {
        records.expect_events(|| events[self.events_read..].to_vec());
        for &position in &events[self.events_read..] {
            let inputs = inputs::of(records, policy.declared(), records.event(position)?)?;
            inputs
                .iter()
                .filter(|input| !input.is_revoked())
                .for_each(|i| learn(&mut self.index, i));
            self.events_read += 1;
        }
        Ok(&self.index)
    }
}

impl Context {
    pub(super) fn lexicon(&mut self, records: Records<'_>) -> Result<&Lexicon> {
        self.unscouted = 0;
        let policy = self.policy.declared();
        self.indexes.lexicon.catch_up(records, &self.policy, &self.events, |lexicon, input| {
            match input.heard(policy) {
                Some(heard) => lexicon.hear(&heard),
                None => lexicon.say(input.value()),
            }
        })
    }

    pub(super) fn passages(&mut self, records: Records<'_>) -> Result<&Passages> {
        let policy = self.policy.declared();
        self.indexes.passages.catch_up(records, &self.policy, &self.events, |passages, input| {
            input.heard(policy).iter().for_each(|heard| passages.hear(heard));
        })
    }

    pub(super) fn lexicon_and_passages(
        &mut self,
        records: Records<'_>,
    ) -> Result<(&Lexicon, &Passages)> {
        self.lexicon(records)?;
        self.passages(records)?;
        Ok((&self.indexes.lexicon.index, &self.indexes.passages.index))
    }

    /// Only observations are places: no claim, summary or computed field meets a condition.
    pub(super) fn index_places(&mut self, records: Records<'_>) -> Result<()> {
        self.unscouted = 0;
        let policy = self.policy.declared();
        let learn = |(places, sights): &mut (Places, Vec<Sight>), input: &Input| {
            if let Input::Observation(seen) = input {
                seen.places(policy, |_, field, origin| places.add(sights.len(), origin, field));
                sights.push(seen.sight());
            }
        };
        self.indexes.places.catch_up(records, &self.policy, &self.events, learn).map(drop)
    }

    /// As of the last [`index_places`](Self::index_places), with the observation for each number.
    pub(super) fn places(&self) -> &(Places, Vec<Sight>) {
        &self.indexes.places.index
    }
}
