//! Creating a store's file.

use std::fs;
use std::path::{Path, PathBuf};

use redb::backends::FileBackend;
use tempfile::NamedTempFile;

use super::file::folder;
use super::{Redb, Result};
use crate::model::{Error, ErrorKind};
use crate::storage::{Storage, url};

/// A store that takes its name only once it is whole, and never replaces another file.
pub(crate) struct NewFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    pub(crate) fn new(path: &Path, cache_bytes: usize) -> Result<(Self, Storage)> {
        if url(path).is_some() {
            let message =
                "a backup is a file; to fill a store on PostgreSQL, use restore or import";
            return Err(ErrorKind::BadAddress.because(message));
        }
        let fault = |cause| cannot_create(path, cause);
        if fs::symlink_metadata(path).is_ok() {
            return Err(fault(std::io::Error::new(
                std::io::ErrorKind::AlreadyExists,
                "a file of that name exists",
            )));
        }
        let temporary = NamedTempFile::with_prefix_in(".hearsay-", folder(path)).map_err(fault)?;
        let backend = FileBackend::new(temporary.reopen().map_err(fault)?);
        Ok((
            Self { temporary, path: path.into() },
            Storage::Redb(Redb::empty(backend, cache_bytes)?),
        ))
    }

    pub(crate) fn temporary(&self) -> &Path {
        self.temporary.path()
    }

    /// Call it once the storage has been dropped.
    pub(crate) fn publish(self) -> Result<()> {
        let Self { temporary, path } = self;
        temporary.persist_noclobber(&path).map_err(|cause| cannot_create(&path, cause.error))?;
        sync_folder(&path)
    }

    /// Puts the file in the place of `store`, which stays under this one's own name if there is one.
    /// The store's name is never without a whole file.
    pub(crate) fn replace(self, store: &Path) -> Result<Option<PathBuf>> {
        let Self { temporary, path } = self;
        let kept = match fs::metadata(store) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
            old => {
                let fault = |cause| cannot_create(store, cause);
                take_access(temporary.as_file(), &old.map_err(fault)?).map_err(fault)?;
                fs::hard_link(store, &path).map_err(|cause| cannot_create(&path, cause))?;
                Some(path)
            }
        };
        temporary.persist(store).map_err(|cause| cannot_create(store, cause.error))?;
        sync_folder(store).map(|()| kept)
    }
}

/// Whoever could open the old file must be able to open the new one.
fn take_access(new: &fs::File, old: &fs::Metadata) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(new, Some(old.uid()), Some(old.gid()))?;
    }
    new.set_permissions(old.permissions())
}

/// A new name is durable only once its folder is. Windows cannot open a folder to sync.
fn sync_folder(path: &Path) -> Result<()> {
    if cfg!(unix) {
        let synced = fs::File::open(folder(path)).and_then(|folder| folder.sync_all());
        synced.map_err(|cause| cannot_create(path, cause))?;
    }
    Ok(())
}

fn cannot_create(path: &Path, cause: std::io::Error) -> Error {
    Error::io(format!("create {}", path.display()), cause)
}
