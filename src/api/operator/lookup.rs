//! Looking claims up outside any run.

use crate::api::Operator;
use crate::engine::look_up;
use crate::model::text::{self, likeness};
use crate::model::{Memory, Origin, Result};
use crate::protocol::{Query, Recalled};
use crate::rules::prompt;

impl Operator {
    /// The claims that a run of `tenant` would recall. No run records them, so they must not go
    /// into a prompt.
    pub fn lookup(&self, tenant: &str, query: Query) -> Result<Vec<Memory>> {
        let tenant = text::key("the tenant", tenant)?;
        self.engine.read(|records| look_up(records, &tenant, &query, self.engine.clock.now()))
    }

    /// As [`lookup`](Self::lookup), with the text and the origin that a clean run would get.
    pub fn preview(&self, tenant: &str, query: Query) -> Result<Recalled> {
        let claims = self.lookup(tenant, query)?;
        let run_origin = Origin::worst(claims.iter().map(Memory::origin));
        Ok(Recalled { text: prompt::claims(&claims), claims, run_origin })
    }

    /// Up to five pairs of service and fault family that have claims and look like the query's.
    pub fn near_keys(&self, tenant: &str, query: Query) -> Result<Vec<(String, String)>> {
        let tenant = text::key("the tenant", tenant)?;
        let wanted =
            crate::model::memory::Topic::new(&tenant, &query.service, &query.fault_family)?;
        let mut near = Vec::new();
        self.engine.read(|records| {
            Ok(records.each_topic(&tenant, |topic| {
                let service = likeness(&wanted.service, &topic.service);
                let family = likeness(&wanted.fault_family, &topic.fault_family);
                if service.max(family) > 0.8 && topic != wanted {
                    near.push((service + family, (topic.service, topic.fault_family)));
                    near.sort_by(|a, b| b.0.total_cmp(&a.0));
                    near.truncate(5);
                }
            })?)
        })?;
        Ok(near.into_iter().map(|(_, key)| key).collect())
    }
}
