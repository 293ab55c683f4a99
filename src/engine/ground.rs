//! Checking a model's reply against what its run was shown (rule 13).

use super::claim::is_consequential;
use super::{Executor, bounded};
use crate::model::content::Said;
use crate::model::event::Act;
use crate::model::{Result, RunId};
use crate::protocol::Grounding;

impl Executor<'_> {
    pub(crate) fn ground(&mut self, run: RunId, text: &str) -> Result<Grounding> {
        let mut run = self.open_run(run)?;
        let reply = bounded("the reply", text)?;
        let records = self.ledger.records();
        let context = self.cache.context(records, &run)?;
        let mut ungrounded = context.lexicon(records)?.check(&text.into());
        if crate::advice::quotes_a_rule(text) {
            ungrounded.extend(context.passages(records)?.check_rules(text));
        }
        let fails_run = run.strict && ungrounded.iter().any(|value| is_consequential(value.kind));
        let flagged = ungrounded.iter().map(|flagged| flagged.value.clone()).collect();
        let content = Said { text: reply, ungrounded: Some(flagged) };
        let origin = run.origin;
        self.append(&mut run, origin, Act::Reply { fails_run }, content)?;
        Ok(Grounding { ungrounded, run_failed: run.failed })
    }
}
