//! Opening and creating files.

use std::fs;
use std::path::{Path, PathBuf};

use redb::backends::FileBackend;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadableDatabase, StorageBackend, TableError,
};
use tempfile::NamedTempFile;

use super::tables::unseal;
use super::{Fault, Guarded, Held, Result, Storage, Table, guard, probe};
use crate::model::{Error, ErrorKind};

/// The version of everything that `docs/format.md` describes.
pub(super) const FORMAT: u32 = 2;
pub(super) const FORMAT_KEY: &[u8] = b"\0format";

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

impl Storage {
    /// A record's checksum cannot tell that a damaged pointer led to an older copy of its page.
    /// Only redb's checksums can, and it reads them only when asked to check the whole file.
    pub(crate) fn open(path: &Path, cache_bytes: usize, check_pages: Option<bool>) -> Result<Self> {
        let is_small = || fs::metadata(path).is_ok_and(|file| file.len() <= CHECKED_FILE_BYTES);
        Self::open_through(
            path,
            cache_bytes,
            check_pages.unwrap_or_else(is_small),
            FileBackend::new,
        )
    }

    /// The crash tests put a failing disk between redb and the file.
    pub(super) fn open_through<B: StorageBackend>(
        path: &Path,
        cache_bytes: usize,
        check_pages: bool,
        backend: impl Fn(fs::File) -> B + Send + Sync + 'static,
    ) -> Result<Self> {
        let name = path.display();
        let path = fs::canonicalize(path)
            .map_err(|cause| Error::io(format!("open the store {name}"), cause))?;
        let open = {
            let path = path.clone();
            move |check_pages| {
                look_before_writing(&path, check_pages)?;
                guard(|| {
                    let file = fs::File::options().read(true).write(true).open(&path)?;
                    let database =
                        builder(cache_bytes, check_pages).create_with_backend(backend(file))?;
                    check_format(&database).map(|()| database)
                })
            }
        };
        // The check ends with a commit. A full disk has no room for that, and must still be readable.
        let database = match open(check_pages) {
            Err(error) if check_pages && error.kind() == ErrorKind::DiskFull => open(false),
            opened => opened,
        };
        let database =
            database.map_err(|error| error.reworded(|what| format!("{name}: {what}")))?;
        let mut storage = Self::new(database, cache_bytes);
        storage.reopen = Some(Box::new(move || open(false)));
        storage.path = Some(path);
        Ok(storage)
    }

    /// Checks every page of both tables against redb's own checksums, and blocks no writer.
    pub(crate) fn check_tables(&self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        // After a fault this opens the file again. A reader refuses one that awaits recovery.
        drop(self.read()?);
        guard(|| Ok(builder(SMALL_CACHE, true).open_read_only(path)?.close()?))
    }

    /// Checks redb's record of free pages too, which holds still only while writers wait.
    pub(crate) fn check_pages(&self) -> Result<()> {
        let Some(path) = self.path().filter(|path| !Held::includes(path)) else {
            return self.check_tables();
        };
        let _writers_wait = self.write()?;
        guard(|| probe::repair_in_memory(path, true).map(drop))
    }
}

/// redb writes to any file that it opens for writing, and one that is not ours must stay as it is.
fn look_before_writing(path: &Path, check_pages: bool) -> Result<()> {
    if !fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0) {
        return Err(not_a_store().0);
    }
    guard(|| match builder(SMALL_CACHE, check_pages).open_read_only(path) {
        Ok(database) => check_format(&database),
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

fn check_format(database: &impl ReadableDatabase) -> Guarded<()> {
    let state = match database.begin_read()?.open_table(Table::State.definition()) {
        Err(TableError::Storage(cause)) => return Err(cause.into()),
        table => table.map_err(|_| not_a_store())?,
    };
    let sealed = state.get_owned(FORMAT_KEY)?;
    let version = sealed.as_ref().and_then(|sealed| unseal(FORMAT_KEY, sealed.value()).ok());
    match version.and_then(|bytes| bytes.try_into().ok()).map(u32::from_be_bytes) {
        Some(1..=FORMAT) => Ok(()),
        Some(newer) if newer > FORMAT => Err(Fault(ErrorKind::NewerFormat.because(format!(
            "the store has format {newer} and this release reads up to {FORMAT}; upgrade HearsayDB"
        )))),
        _ => Err(Fault(Error::damaged("its format version cannot be read"))),
    }
}

fn not_a_store() -> Fault {
    Fault(ErrorKind::NotAStore.because("the file is not a HearsayDB store"))
}

/// A store that takes its name only once it is whole, and never replaces another file.
pub(crate) struct NewFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    pub(crate) fn new(path: &Path, cache_bytes: usize) -> Result<(Self, Storage)> {
        let fault = |cause| cannot_create(path, cause);
        if fs::symlink_metadata(path).is_ok() {
            return Err(fault(std::io::Error::new(
                std::io::ErrorKind::AlreadyExists,
                "a file of that name exists",
            )));
        }
        let temporary = NamedTempFile::with_prefix_in(".hearsay-", folder(path)).map_err(fault)?;
        let backend = FileBackend::new(temporary.reopen().map_err(fault)?);
        Ok((Self { temporary, path: path.into() }, Storage::empty(backend, cache_bytes)?))
    }

    /// Call it once the storage has been dropped.
    pub(crate) fn publish(self) -> Result<()> {
        let Self { temporary, path } = self;
        temporary.persist_noclobber(&path).map_err(|cause| cannot_create(&path, cause.error))?;
        // The new name is durable only once its folder is. Windows cannot open a folder to sync.
        #[cfg(unix)]
        fs::File::open(folder(&path))
            .and_then(|folder| folder.sync_all())
            .map_err(|cause| cannot_create(&path, cause))?;
        Ok(())
    }
}

fn cannot_create(path: &Path, cause: std::io::Error) -> Error {
    Error::io(format!("create {}", path.display()), cause)
}
