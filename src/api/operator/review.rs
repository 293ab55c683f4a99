//! The queue of what waits for a person.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::{Operator, Record};
use crate::model::{Memory, Result};

/// What waits for an operator.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Quarantined claims that nobody has endorsed, newest first.
    pub claims: Vec<Memory>,
    /// The unapproved `ask` decisions of open runs, newest first.
    pub approvals: Vec<Record>,
}

impl Operator {
    /// The latest `limit` quarantined claims, and the latest `limit` pending approvals.
    pub fn review(&self, limit: usize) -> Result<Review> {
        let now = self.engine.clock.now();
        self.engine.read(|records| {
            let mut claims = BTreeMap::new();
            records.each_claim(now, |memory| {
                if memory.quarantined() && !records.marks(memory.position)?.endorsed {
                    claims.insert(memory.position, memory);
                }
                if claims.len() > limit {
                    claims.pop_first();
                }
                Ok(())
            })?;
            let mut approvals = Vec::new();
            for position in records.pending_asks()?.into_iter().rev() {
                if approvals.len() == limit {
                    break;
                }
                let ask = records.event(position)?;
                if ask
                    .header
                    .run
                    .map(|run| records.run(run))
                    .transpose()?
                    .is_some_and(|run| run.open)
                {
                    approvals.push(Record::of(records, &ask, now)?);
                }
            }
            Ok(Review { claims: claims.into_values().rev().collect(), approvals })
        })
    }
}
