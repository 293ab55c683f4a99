//! Opening a file, to write or only to look, and checking its pages.

use std::fs;
use std::path::Path;

use redb::backends::FileBackend;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase,
    StorageBackend, TableError,
};

use super::locks::Patient;
use super::place::Place;
use super::{Fault, Guarded, Handle, Patience, Redb, Result, Table, guard, probe};
use crate::model::{Error, ErrorKind};
use crate::storage::checksum::unseal;
use crate::storage::{FORMAT, FORMAT_KEY, Opening, newer_format};

const SMALL_CACHE: usize = 1 << 20;

/// Larger files are not checked as they open unless the host asks, since that reads all of them.
const CHECKED_FILE_BYTES: u64 = 64 << 20;

fn builder(cache_bytes: usize, check_pages: bool) -> Builder {
    let mut builder = Database::builder();
    builder.set_check_integrity_on_open(check_pages);
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(cache_bytes);
    builder
}

pub(super) fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Opening {
    /// A record's checksum cannot tell that a damaged pointer led to an older copy of its page.
    /// Only redb's checksums can, and it reads them only when asked to check the whole file.
    fn checks(&self, path: &Path) -> bool {
        self.check_pages.unwrap_or_else(|| {
            fs::metadata(path).is_ok_and(|file| file.len() <= CHECKED_FILE_BYTES)
        })
    }
}

fn open_read_only(
    builder: &Builder,
    path: &Path,
    patience: &Patience,
) -> std::result::Result<ReadOnlyDatabase, DatabaseError> {
    builder.open_read_only_with_backend(Patient(
        FileBackend::new(fs::File::open(path)?),
        patience.clone(),
    ))
}

fn is_writable(path: &Path) -> bool {
    fs::File::options().write(true).open(path).is_ok()
}

impl Redb {
    pub(crate) fn open(path: &Path, how: &Opening) -> Result<Self> {
        Self::open_through(path, how, FileBackend::new)
    }

    /// The crash tests put a failing disk between redb and the file.
    pub(super) fn open_through<B: StorageBackend>(
        path: &Path,
        how: &Opening,
        backend: impl Fn(fs::File) -> B + Send + Sync + 'static,
    ) -> Result<Self> {
        let cache_bytes = how.cache_bytes;
        Self::opened_by(path, how, move |path, check_pages, patience| {
            look_before_writing(path, check_pages, patience)?;
            guard(|| {
                let file = fs::File::options().read(true).write(true).open(path)?;
                let file = Patient(backend(file), patience.clone());
                let database = builder(cache_bytes, check_pages).create_with_backend(file)?;
                check_format(&database).map(|_| Handle::Writable(database))
            })
        })
    }

    /// Changes no byte of a file that is ready to be read. One that needs a repair or a migration
    /// is opened for writing, or if that cannot be, copied first.
    pub(crate) fn open_to_look(path: &Path, how: &Opening) -> Result<Self> {
        match Self::open_if_ready(path, how)? {
            Some(ready) => Ok(ready),
            None if is_writable(path) => Self::open(path, how),
            None => Self::open_copy(path, how),
        }
    }

    /// As [`open_to_look`](Self::open_to_look), but any repair or migration is made to a copy.
    pub(crate) fn open_unchanged(path: &Path, how: &Opening) -> Result<Self> {
        Self::open_if_ready(path, how)?.map_or_else(|| Self::open_copy(path, how), Ok)
    }

    fn open_if_ready(path: &Path, how: &Opening) -> Result<Option<Self>> {
        let cache_bytes = how.cache_bytes;
        let unready = || Fault(ErrorKind::ReadOnly.because("it needs a repair; open it again"));
        let opened = Self::opened_by(path, how, move |path, check_pages, patience| {
            guard(|| match open_read_only(&builder(cache_bytes, check_pages), path, patience) {
                Ok(database) if check_format(&database)? == FORMAT => {
                    Ok(Handle::ReadOnly(database))
                }
                Ok(_) | Err(DatabaseError::RepairAborted) => Err(unready()),
                Err(DatabaseError::UpgradeRequired(_)) => Err(not_a_store()),
                Err(cause) => Err(cause.into()),
            })
        });
        match opened {
            Err(error) if error.kind() == ErrorKind::ReadOnly => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Opens a temporary copy of a file that no process is writing to.
    fn open_copy(path: &Path, how: &Opening) -> Result<Self> {
        let fault =
            |cause| Error::io(format!("make a temporary copy of {}", path.display()), cause);
        let folder = tempfile::tempdir().map_err(fault)?;
        let copy = folder.path().join(path.file_name().unwrap_or("store".as_ref()));
        let mut out = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut out, 0o600);
        let mut out = out.write(true).create_new(true).open(&copy).map_err(fault)?;
        std::io::copy(&mut fs::File::open(path).map_err(fault)?, &mut out).map_err(fault)?;
        let mut storage = Self::open(&copy, how)?;
        storage.copy = Some(folder);
        Ok(storage)
    }

    fn opened_by(
        path: &Path,
        how: &Opening,
        open: impl Fn(&Path, bool, &Patience) -> Result<Handle> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (place, patience) = (Place::of(path)?, how.patience.fresh());
        let open = {
            let (path, patience) = (place.path.clone(), patience.clone());
            move |check_pages| {
                if !fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() > 0) {
                    return Err(not_a_store().0);
                }
                open(&path, check_pages, &patience)
            }
        };
        // The check ends with a commit. A full disk has no room for that, and must still be readable.
        let check_pages = how.checks(path);
        let database = match open(check_pages) {
            Err(error) if check_pages && error.kind() == ErrorKind::DiskFull => open(false),
            opened => opened,
        };
        let database = database
            .map_err(|error| error.reworded(|what| format!("{}: {what}", path.display())))?;
        let mut storage = Self::new(database, how.cache_bytes);
        storage.reopen = Some(Box::new(move || open(false)));
        (storage.place, storage.patience) = (Some(place), patience);
        Ok(storage)
    }

    /// Checks every page of both tables against redb's own checksums, and blocks no writer.
    pub(crate) fn check_tables(&self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        // After a fault this opens the file again. A reader refuses one that awaits recovery.
        drop(self.read()?);
        guard(|| Ok(open_read_only(&builder(SMALL_CACHE, true), path, &self.patience)?.close()?))
    }

    /// Checks redb's record of free pages too, which holds still only while writers wait.
    pub(crate) fn check_pages(&self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let probe = || guard(|| probe::repair_in_memory(path, true).map(drop));
        if !self.is_sealed() {
            let _writers_wait = self.write()?;
            return probe();
        }
        // With no lock, a fault may only mean that a writer came between two reads.
        let before = probe::header(path)?;
        probe().or_else(|fault| {
            if probe::header(path)? == before || !is_writable(path) {
                return Err(fault);
            }
            let how = Opening {
                cache_bytes: SMALL_CACHE,
                check_pages: Some(true),
                patience: self.patience.clone(),
            };
            Self::open(path, &how)?.check_pages()
        })
    }
}

/// redb writes to any file that it opens for writing, and one that is not ours must stay as it is.
/// A reader's check leaves out redb's record of free pages, so the writer must check again.
fn look_before_writing(path: &Path, check_pages: bool, patience: &Patience) -> Result<()> {
    guard(|| match open_read_only(&builder(SMALL_CACHE, check_pages), path, patience) {
        Ok(database) => check_format(&database).map(drop),
        // Its last writer was killed. A fault here may only mean that another process is
        // repairing it, so that is left for the real open to judge.
        Err(DatabaseError::RepairAborted) => {
            match guard(|| check_format(&probe::repair_in_memory(path, check_pages)?)) {
                Err(e) if matches!(e.kind(), ErrorKind::NotAStore | ErrorKind::NewerFormat) => {
                    Err(Fault(e))
                }
                _ => Ok(()),
            }
        }
        Err(DatabaseError::UpgradeRequired(_)) => Err(not_a_store()),
        Err(cause) => Err(cause.into()),
    })
}

fn check_format(database: &impl ReadableDatabase) -> Guarded<u32> {
    let state = match database.begin_read()?.open_table(Table::State.definition()) {
        Err(TableError::Storage(cause)) => return Err(cause.into()),
        table => table.map_err(|_| not_a_store())?,
    };
    let sealed = state.get_owned(FORMAT_KEY)?;
    let version = sealed.as_ref().and_then(|sealed| unseal(FORMAT_KEY, sealed.value()).ok());
    match version.and_then(|bytes| bytes.try_into().ok()).map(u32::from_be_bytes) {
        Some(known @ 1..=FORMAT) => Ok(known),
        Some(newer) if newer > FORMAT => Err(Fault(newer_format(newer))),
        _ => Err(Fault(Error::damaged("its format version cannot be read"))),
    }
}

fn not_a_store() -> Fault {
    Fault(ErrorKind::NotAStore.because("the file is not a HearsayDB store"))
}
