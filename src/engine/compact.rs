//! Going on from a model's summary (rule 15).

use super::{Executor, bounded};
use crate::model::content::Said;
use crate::model::event::Act;
use crate::model::{Result, RunId};
use crate::protocol::Compacted;
use crate::rules::prompt;

impl Executor<'_> {
    pub(crate) fn compact(&mut self, run: RunId, summary: &str) -> Result<Compacted> {
        let mut run = self.open_run(run)?;
        let said = Said { text: bounded("the summary", summary)?, ungrounded: None };
        let (records, now) = (self.ledger.records(), self.now());
        let context = self.cache.context(records, &run)?;
        let pinned = context.scope.constraints.clone();
        let text = prompt::join([
            prompt::constraints(&pinned),
            prompt::scratchpad(&context.entries(records, now)?),
            prompt::summary(summary),
        ]);
        let (lexicon, passages) = context.lexicon_and_passages(records)?;
        let pinned: Vec<&str> = pinned.iter().map(String::as_str).collect();
        let findings = crate::advice::findings(summary, &pinned, lexicon, passages);
        let origin = run.origin;
        self.append(&mut run, origin, Act::Summary, said)?;
        Ok(Compacted { text, findings, run_origin: origin })
    }
}
