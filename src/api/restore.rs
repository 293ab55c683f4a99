//! Putting a backup in a store's place.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Options;

use crate::model::{Id, Result, RunId};
use crate::storage::{NewFile, Storage};

/// What [`Options::restore`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// The head of the restored store.
    pub head: Id,
    /// The runs that were open in the backup, and are now closed.
    pub closed: Vec<RunId>,
    /// Where the file that was replaced now lies, if there was one.
    pub replaced: Option<PathBuf>,
}

impl Options {
    /// Verifies a copy of `backup` and puts it at `store`, whose file may be damaged or missing.
    /// The backup stays as it is, and the old file is kept beside the new one.
    ///
    /// Hosts that have the old file open fail with [`Replaced`](crate::ErrorKind::Replaced) until
    /// they open the store again. The backup's open runs are closed, since their models may have
    /// been shown more than it records.
    ///
    /// ```
    /// use hearsaydb::{Scope, Store};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let [path, backup] = ["store", "backup"].map(|name| folder.path().join(name));
    /// let store = Store::create(&path)?;
    /// let run = store.begin(Scope::new())?;
    /// store.operator("dana").backup(&backup)?;
    ///
    /// assert_eq!(Store::options().restore(&backup, &path)?.closed, [run.id()]);
    /// assert!(Store::open(&path)?.resume(run.id()).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn restore(&self, backup: impl AsRef<Path>, store: impl AsRef<Path>) -> Result<Restored> {
        // Through a link, or the link would be replaced and other hosts go on with its target.
        let store = store.as_ref().canonicalize().unwrap_or_else(|_| store.as_ref().into());
        let source = Storage::open_unchanged(backup.as_ref(), &self.opening)?;
        source.check_tables()?;
        let source = self.store(source);
        source.engine.upgrade()?;

        let aside = store.with_added_extension(format!("replaced-{}", source.engine.clock.now()));
        let (file, copy) = NewFile::new(&aside, self.opening.cache_bytes)?;
        source.engine.storage.read()?.copy_to(&copy)?;
        let copy = self.store(copy);
        let closed = copy.engine.write_alone(|executor| {
            let mut open = Vec::new();
            executor.ledger.records().each_run(|run| {
                open.extend(run.open.then_some(RunId(run.id)));
                Ok(())
            })?;
            open.into_iter().map(|run| executor.close(run)).collect::<Result<_>>()
        })?;
        drop(copy);
        let head = self.clone().read_only().open(file.temporary())?.operator("").verify(None)?.head;
        Ok(Restored { head, closed, replaced: file.replace(&store)? })
    }
}
