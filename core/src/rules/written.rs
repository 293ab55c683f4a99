//! What the models of a family wrote, which an untrusted field may only be repeating (rule 11).

use super::mentions::{Mentions, clues, traces};
use super::places::Places;
use super::postings::Postings;
use super::sought::{Held, Sought};
use super::tokens::Wanted;
use crate::model::event::{Act, Event, Position};
use crate::model::{Error, Kind, Origin, Value};
use crate::policy::is_host_voice;

/// A call with more traces than this is read by every search, which takes less than to index it.
const TRACES: usize = 1 << 16;

enum Writing {
    /// A tool may give arguments back in any form.
    Arguments(Value),
    /// No tool is handed these words, so they come back only as they were: in a channel that shows
    /// the agent's replies, or from a host that passes a child's answer on as a result.
    Prose(Value),
    /// An erased call might have held any value.
    Unknown,
}

impl Writing {
    fn of(event: &Event) -> Result<Option<Self>, Error> {
        Ok(Some(match &event.header.act {
            _ if event.taken().is_some() => return Ok(None),
            Act::Observe(observe) if event.is_erased() && is_host_voice(&observe.source) => {
                return Ok(None);
            }
            Act::Observe(_) | Act::Decide(_) if event.is_erased() => Self::Unknown,
            Act::Observe(_) => Self::Arguments(event.exchange()?.args.clone()),
            Act::Decide(_) => Self::Arguments(event.asked()?.args.clone()),
            Act::Claim(filing) if filing.kind == Kind::Inference => {
                Self::Prose(event.statement()?.map(|said| said.fields.clone()).unwrap_or_default())
            }
            Act::Reply { .. } | Act::Summary | Act::Conclude => {
                Self::Prose(event.said()?.text.as_str().into())
            }
            _ => return Ok(None),
        }))
    }
}

/// Which of the sought values a model wrote in one event.
pub(crate) enum Wrote {
    Arguments(Mentions),
    Prose(Held),
    All(bool),
}

impl Wrote {
    pub fn of(event: &Event, sought: &Sought<'_>) -> Result<Self, Error> {
        Ok(match Writing::of(event)? {
            Some(Writing::Arguments(args)) => Self::Arguments(sought.echoes().find_in(&args)),
            Some(Writing::Prose(words)) => {
                let mut held = Held::default();
                words.leaves(&mut |_, leaf| sought.find_in(leaf, &mut held));
                Self::Prose(held)
            }
            other => Self::All(other.is_some()),
        })
    }

    pub fn has(&self, sought: &Sought<'_>, number: usize) -> bool {
        match self {
            Self::Arguments(mentions) => sought.echoes().is_in(mentions, number),
            Self::Prose(held) => sought.is_in(held, number),
            Self::All(has) => *has,
        }
    }
}

/// Narrows down the events that [`Wrote`] must be asked about.
#[derive(Clone, Default)]
pub struct Written {
    events: Vec<Position>,
    arguments: Postings,
    prose: Places,
    unindexed: Vec<usize>,
}

impl Written {
    /// Events must be added in the log's order.
    pub fn add(&mut self, event: &Event) -> Result<(), Error> {
        let Some(writing) = Writing::of(event)? else { return Ok(()) };
        let place = self.events.len();
        self.events.push(event.position);
        match writing {
            Writing::Arguments(args) => match traces(&args, TRACES) {
                Some(traces) => traces.iter().for_each(|trace| self.arguments.add(place, trace)),
                None => self.unindexed.push(place),
            },
            Writing::Prose(words) => {
                words.leaves(&mut |_, leaf| self.prose.add(place, Origin::Untrusted, leaf));
            }
            Writing::Unknown => self.unindexed.push(place),
        }
        Ok(())
    }

    /// The events before `end` that may hold `wanted`, oldest first.
    pub(crate) fn suspects(&self, wanted: &Wanted<'_>, end: Position) -> Vec<Position> {
        let end = self.events.partition_point(|position| *position < end);
        let is_earlier = |place: &usize| *place < end;
        let mut places = Vec::from_iter(self.unindexed.iter().copied().take_while(is_earlier));
        places.extend(self.prose.candidates(wanted, Origin::Untrusted, 0).take_while(is_earlier));
        for traces in clues(wanted) {
            places.extend(self.arguments.holding(traces).from(0).take_while(is_earlier));
        }
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|place| self.events[place]).collect()
    }

    /// Roughly the bytes held.
    pub fn weight(&self) -> usize {
        self.arguments.weight() + self.prose.weight() + self.events.len() * 8
    }
}
