//! Recalling (rules 8 and 9).

use super::Executor;
use crate::ledger::Records;
use crate::model::event::Act;
use crate::model::memory::Topic;
use crate::model::time::Millis;
use crate::model::{Memory, Origin, Result, RunId, limits};
use crate::protocol::{Query, Recalled};
use crate::rules::prompt;

pub(crate) fn look_up(
    records: Records<'_>,
    tenant: &str,
    query: &Query,
    now: Millis,
) -> Result<Vec<Memory>> {
    limits::check("the recall's limit", query.most(), limits::RECALL, "claims")?;
    let topic = Topic::new(tenant, &query.service, &query.fault_family)?;
    Ok(records.best_claims(topic, query.is_clean(), query.most(), now)?)
}

impl Executor<'_> {
    pub(crate) fn recall(&mut self, run: RunId, query: &Query) -> Result<Recalled> {
        let mut run = self.open_run(run)?;
        let records = self.ledger.records();
        let claims = look_up(records, &run.tenant, query, self.now())?;
        let shown = &self.cache.context(records, &run)?.shown;
        let new: Vec<&Memory> =
            claims.iter().filter(|m| !shown.contains_key(&m.position)).collect();
        // A recall that shows nothing new changes nothing, and so costs no commit.
        if !new.is_empty() {
            let origin = Origin::worst(new.iter().map(|memory| memory.origin));
            let act = Act::Recall { claims: new.iter().map(|memory| memory.position).collect() };
            self.append(&mut run, origin, act, ())?;
        }
        Ok(Recalled { text: prompt::claims(&claims), claims, run_origin: run.origin })
    }
}
