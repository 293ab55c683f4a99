//! After a failover or a restore, a run's model may have been shown more than the log records.

use super::Executor;
use crate::model::event::Position;
use crate::model::{Result, RunId};

impl Executor<'_> {
    /// Closes each open run that began by `until`, so that none goes on cleaner than it was.
    pub(crate) fn close_runs(&mut self, until: Position) -> Result<Vec<RunId>> {
        let mut open = Vec::new();
        self.ledger.records().each_run(|run| {
            open.extend((run.open && run.position <= until).then_some(RunId(run.id)));
            Ok(())
        })?;
        open.into_iter().map(|run| self.close(run)).collect()
    }
}
