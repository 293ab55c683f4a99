//! Lets reads that follow each other closely share one snapshot, since its file locks would take a
//! third of a lookup. The file's header shows whether any process has committed since.
//!
//! A snapshot keeps old pages from being reused, so it lives only for moments.

use std::fs::File;
use std::ops::Bound::{self, Included};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redb::StorageBackend;
use redb::backends::FileBackend;

use super::layout::HEADER_BYTES;
use super::{Result, Snapshot, guard};

const LIFETIME: Duration = Duration::from_millis(10);
/// So many reads of one commit, within a lifetime, repay the thread that holds their snapshot.
const READS: usize = 8;
/// While any process has a lock on this byte, which redb does not use, none keeps a snapshot.
const FORBIDDEN: Bound<u64> = Included((1 << 62) - 1);

pub(super) struct LatestSnapshot {
    path: PathBuf,
    file: FileBackend,
    reads: Mutex<Option<Reads>>,
}

/// The reads that have found one header.
struct Reads {
    header: [u8; HEADER_BYTES],
    since: Instant,
    count: usize,
    kept: Weak<Snapshot>,
}

impl LatestSnapshot {
    pub(super) fn of(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), file: open(path)?, reads: Mutex::new(None) })
    }

    pub(super) fn get_or(
        &self,
        begin: impl Fn() -> Result<Arc<Snapshot>>,
    ) -> Result<Arc<Snapshot>> {
        // Before the snapshot is begun, so that this is no older than the header.
        let mut header = [0; HEADER_BYTES];
        if self.file.read(0, &mut header).is_err() {
            return begin();
        }
        let mut guard = self.reads.lock();
        guard.take_if(|reads| reads.header != header || reads.since.elapsed() > LIFETIME);
        let first = || Reads { header, since: Instant::now(), count: 0, kept: Weak::new() };
        let reads = guard.get_or_insert_with(first);
        if let Some(kept) = reads.kept.upgrade() {
            return Ok(kept);
        }
        reads.count += 1;
        let (since, is_worth_keeping) = (reads.since, reads.count == READS);
        drop(guard);

        let snapshot = begin()?;
        if is_worth_keeping
            && matches!(self.file.query_lock_range(FORBIDDEN, FORBIDDEN), Ok(false))
            && let Some(reads) = &mut *self.reads.lock()
            && reads.since == since
        {
            let held = Arc::clone(&snapshot);
            reads.kept = Arc::downgrade(&held);
            // With no thread, it ends with this read.
            _ = thread::Builder::new().spawn(move || {
                thread::sleep(LIFETIME.saturating_sub(since.elapsed()));
                drop(held);
            });
        }
        Ok(snapshot)
    }

    /// Has the next read begin a snapshot of its own.
    pub(super) fn forget(&self) {
        *self.reads.lock() = None;
    }

    /// Until the result is dropped. Compaction needs a moment in which nobody has a snapshot.
    pub(super) fn forbid(&self) -> Result<FileBackend> {
        let file = open(&self.path)?;
        guard(|| Ok(file.try_lock_shared_range(FORBIDDEN, FORBIDDEN)?)).map(|_| file)
    }
}

fn open(path: &Path) -> Result<FileBackend> {
    guard(|| Ok(FileBackend::new(File::open(path)?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;
    use crate::model::Scope;
    use crate::storage::Redb;

    /// Whether any two of many reads in a row had one snapshot.
    fn shares(file: &Redb) -> bool {
        let mut pairs = (0..5000).map(|_| (file.read().unwrap(), file.read().unwrap()));
        pairs.any(|(first, second)| Arc::ptr_eq(&first, &second))
    }

    #[test]
    fn a_shared_snapshot_hides_no_commit_and_gives_way_to_compaction() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        let (reader, other) = (Store::create(&path).unwrap(), Store::open(&path).unwrap());
        let file = reader.engine.storage.file().unwrap();
        for writer in [&reader, &other].repeat(20) {
            assert!(shares(file));
            let run = writer.begin(Scope::new()).unwrap().id();
            reader.resume(run).unwrap();
        }

        let forbidden = other.engine.storage.file().unwrap().latest.as_ref().unwrap().forbid();
        other.begin(Scope::new()).unwrap();
        assert!(!shares(file));
        drop(forbidden);
        assert!(shares(file));
        other.operator("test").compact().unwrap();
    }
}
