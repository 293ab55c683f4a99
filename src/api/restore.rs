//! Putting a backup in a store's place.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Options;
use crate::ledger::{Ledger, Records};
use crate::model::event::Position;
use crate::model::{Error, ErrorKind, Failure, Id, Result, RunId};
use crate::storage::{NewFile, Storage, url};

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
    /// The backup stays as it is, and the old file is kept beside the new one. On PostgreSQL the
    /// old rows are not kept.
    ///
    /// Hosts that have the old store open fail with [`Replaced`](crate::ErrorKind::Replaced) until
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
        let source = Storage::open_unchanged(backup.as_ref(), &self.opening)?;
        source.check_tables()?;
        let source = self.store(source);
        source.engine.upgrade()?;
        let fill = |empty: Storage| {
            copy(source.engine.storage.read()?.view().into(), &empty)?;
            let filled = self.store(empty);
            let closed =
                filled.engine.write_alone(|executor| executor.close_runs(Position::MAX))?;
            Ok::<_, Failure>((filled, closed))
        };

        if let Some(url) = url(store.as_ref()) {
            let (filled, closed) = fill(source.engine.storage.scratch()?)?;
            let head = filled.operator("").verify(None)?.head;
            let target = match Storage::open(store.as_ref(), &self.opening) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    Storage::to_found(url, &self.opening)?
                }
                opened => opened?,
            };
            copy(filled.engine.storage.read()?.view().into(), &target)?;
            return Ok(Restored { head, closed, replaced: None });
        }

        // Through a link, or the link would be replaced and other hosts go on with its target.
        let store = store.as_ref().canonicalize().unwrap_or_else(|_| store.as_ref().into());
        let aside = store.with_added_extension(format!("replaced-{}", source.engine.clock.now()));
        let (file, empty) = NewFile::new(&aside, self.opening.cache_bytes)?;
        let (filled, closed) = fill(empty)?;
        drop(filled);
        let head = self.clone().read_only().open(file.temporary())?.operator("").verify(None)?.head;
        Ok(Restored { head, closed, replaced: file.replace(&store)? })
    }
}

/// Replaces all that `to` holds, in one transaction.
pub(super) fn copy(from: Records<'_>, to: &Storage) -> Result<(), Error> {
    let transaction = to.write()?;
    let mut ledger = Ledger::new(transaction.writer()?)?;
    ledger.copy(from, true)?;
    ledger.flush()?;
    drop(ledger);
    transaction.commit()
}
