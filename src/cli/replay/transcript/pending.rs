//! Pairs each tool result with the call that it answers.
//!
//! A result takes its call's source, and so its trusted fields. One that contradicts every waiting
//! call is therefore paired with none.

use std::collections::{HashMap, VecDeque};

/// What a call or a result says about which call it is. Logs omit either part, and reuse ids.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub id: Option<&'a str>,
    pub name: Option<&'a str>,
}

struct Waiting {
    call: usize,
    id: Option<String>,
    name: String,
}

impl Waiting {
    fn has_name(&self, name: Option<&str>) -> bool {
        name.is_none_or(|name| name == self.name)
    }
}

/// The calls that have no result yet.
#[derive(Default)]
pub struct Pending {
    /// The latest calls that were made together, oldest first.
    batch: VecDeque<Waiting>,
    batch_ended: bool,
    /// Calls of earlier batches, which only their id can claim.
    overdue: HashMap<String, Waiting>,
}

impl Pending {
    pub fn add(&mut self, call: usize, id: Option<&str>, name: &str) {
        if std::mem::take(&mut self.batch_ended) {
            let with_id = |waiting: Waiting| Some((waiting.id.clone()?, waiting));
            self.overdue.extend(self.batch.drain(..).filter_map(with_id));
        }
        self.batch.push_back(Waiting { call, id: id.map(str::to_owned), name: name.to_owned() });
    }

    /// Notes that someone other than the model spoke, so that its next call begins a new batch.
    pub fn end_batch(&mut self) {
        self.batch_ended = true;
    }

    /// Removes and returns the call that a result with this label answers.
    pub fn take(&mut self, result: Label<'_>) -> Option<usize> {
        self.end_batch();
        let Some(id) = result.id else {
            return self.take_first(|call| call.has_name(result.name));
        };
        self.take_first(|call| call.id.as_deref() == Some(id) && call.has_name(result.name))
            .or_else(|| {
                let call = self.overdue.remove(id)?;
                call.has_name(result.name).then_some(call.call)
            })
            .or_else(|| self.take_first(|call| call.id.is_none() && call.has_name(result.name)))
    }

    fn take_first(&mut self, fits: impl Fn(&Waiting) -> bool) -> Option<usize> {
        let position = self.batch.iter().position(fits)?;
        self.batch.remove(position).map(|waiting| waiting.call)
    }
}
