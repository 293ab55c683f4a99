//! The key under which the LangChain middleware seals a thread's messages.
//!
//! It is an argument of the thread's first observation. Records get pasted into tickets and chats,
//! and whoever has the key can forge a seal, so no [`Record`](super::Record) holds it.

use std::borrow::Cow;

use super::find;
use crate::api::Operator;
use crate::model::event::Event;
use crate::model::{Id, Result, Value};

const SOURCE: &str = "langchain.thread";
const ARGUMENT: &str = "key";

fn key_in<'a>(event: &Event, args: &'a Value) -> Option<&'a str> {
    event.observe().filter(|observe| observe.source == SOURCE).and(args[ARGUMENT].as_str())
}

pub(super) fn without_key<'a>(event: &Event, args: &'a Value) -> Cow<'a, Value> {
    match key_in(event, args) {
        Some(_) => Cow::Owned(args.clone().with(ARGUMENT, "hidden".into())),
        None => Cow::Borrowed(args),
    }
}

impl Operator {
    /// For the Python package alone.
    #[doc(hidden)]
    pub fn thread_key(&self, anchor: Id) -> Result<Option<String>> {
        self.engine.read(|records| {
            let event = find(records, anchor)?;
            if event.observe().is_none() {
                return Ok(None);
            }
            Ok(key_in(&event, &event.exchange()?.args).map(str::to_owned))
        })
    }
}
