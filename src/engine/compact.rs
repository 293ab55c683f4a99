//! Going on from a model's summary (rule 15).

use super::context::Context;
use super::{Ahead, Executor, bounded};
use crate::ledger::Records;
use crate::model::content::Said;
use crate::model::event::Act;
use crate::model::{Result, RunId};
use crate::protocol::{Compacted, Finding};
use crate::rules::prompt;

impl Context {
    pub(super) fn check_summary(
        &mut self,
        records: Records<'_>,
        summary: &str,
    ) -> Result<Vec<Finding>> {
        let pinned = self.scope.constraints.clone();
        let pinned: Vec<&str> = pinned.iter().map(String::as_str).collect();
        let (lexicon, passages) = self.lexicon_and_passages(records)?;
        Ok(crate::advice::findings(summary, &pinned, lexicon, passages))
    }
}

impl Executor<'_> {
    pub(crate) fn compact(&mut self, run: RunId, summary: &str, ahead: Ahead) -> Result<Compacted> {
        let mut run = self.open_run(run)?;
        let said = Said { text: bounded("the summary", summary)?, ungrounded: None };
        let (records, now) = (self.ledger.records(), self.now());
        let context = self.cache.context(records, &run)?;
        let text = prompt::join([
            prompt::constraints(&context.scope.constraints),
            prompt::scratchpad(&context.entries(records, now)?),
            prompt::summary(summary),
        ]);
        let findings =
            ahead.found(&run).map_or_else(|| context.check_summary(records, summary), Ok)?;
        let origin = run.origin;
        self.append(&mut run, origin, Act::Summary, said)?;
        Ok(Compacted { text, findings, run_origin: origin })
    }
}
