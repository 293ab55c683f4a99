//! What a transaction has just written, which its next calls are the likeliest to read.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::model::event::{Body, Event};
use crate::model::state::RunState;

const EVENTS: usize = 32;
const EVENT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Recent {
    /// The state of the run in use. It goes to the table when another run is used, or at the end.
    pub run: Option<RunState>,
    /// None of these has a mark: they are all forgotten when any event gets one.
    events: VecDeque<Rc<Event>>,
}

impl Recent {
    pub(super) fn add(&mut self, event: &Rc<Event>) {
        if !matches!(&event.body, Body::Kept { json, .. } if json.len() > EVENT_BYTES) {
            self.events.truncate(EVENTS - 1);
            self.events.push_front(Rc::clone(event));
        }
    }

    pub(super) fn event(&self, is_wanted: impl Fn(&Event) -> bool) -> Option<&Rc<Event>> {
        self.events.iter().find(|event| is_wanted(event))
    }

    pub(super) fn forget_events(&mut self) {
        self.events.clear();
    }
}
