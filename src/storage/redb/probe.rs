//! Reads a file that needs repair without changing it, by keeping redb's writes in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{Database, StorageBackend};

use super::backend::{Backend, Done};
use super::checker::is_whole;
use super::layout::{HEADER_BYTES, Header};
use super::{Guarded, Result, Snapshot, guard};

pub(super) fn repair_in_memory(path: &Path, check_all: bool) -> Guarded<Database> {
    Overlay::of(path)?.repair(check_all)
}

/// A file as it was at one moment, for a check that writers need not wait for.
pub(crate) struct Frozen {
    overlay: Overlay,
    /// Keeps the pages of our tables from being reused.
    _snapshot: Arc<Snapshot>,
}

impl Frozen {
    /// No snapshot keeps the header, or the few pages of redb's own tables, so those are copied. It
    /// gives `None` if a writer came between.
    pub(super) fn of(path: &Path, snapshot: Arc<Snapshot>) -> Guarded<Option<Self>> {
        let (overlay, mut copies) = (Overlay::of(path)?, Vec::new());
        let header = || {
            let mut header = [0; HEADER_BYTES];
            overlay.read(0, &mut header).map(|()| header)
        };
        let before = header()?;
        overlay.set_len(path.metadata()?.len())?;
        let mut corrected = Header(before);
        corrected.correct_flags();
        for root in corrected.own_roots() {
            // Damage is for the check to name.
            is_whole(&overlay, vec![root], |at, page| copies.push((at, page.to_vec())))?;
        }
        if header()? != before {
            return Ok(None);
        }
        copies.push((0, before.into()));
        overlay.0.lock().writes = copies;
        Ok(Some(Self { overlay, _snapshot: snapshot }))
    }

    /// Checks every page, and redb's record of free pages too.
    pub(crate) fn check(self) -> Result<()> {
        guard(|| self.overlay.repair(true).map(drop))
    }
}

impl Overlay {
    fn of(path: &Path) -> Guarded<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        Ok(Self(Mutex::new(Layers { file, length, writes: Vec::new() })))
    }

    fn repair(self, check_all: bool) -> Guarded<Database> {
        let mut builder = Database::builder();
        builder.set_cache_size(1 << 20).set_check_integrity_on_open(check_all);
        Ok(builder.create_with_backend(Backend::unshared(self))?)
    }
}

#[derive(Debug)]
struct Overlay(Mutex<Layers>);

#[derive(Debug)]
struct Layers {
    file: File,
    length: u64,
    writes: Vec<(u64, Vec<u8>)>,
}

impl StorageBackend for Overlay {
    fn len(&self) -> Done<u64> {
        Ok(self.0.lock().length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Done {
        let layers = &mut *self.0.lock();
        out.fill(0);
        layers.file.seek(SeekFrom::Start(offset))?;
        std::io::copy(&mut (&layers.file).take(out.len() as u64), &mut &mut *out)?;
        for (at, bytes) in &layers.writes {
            let start = offset.max(*at);
            let end = (offset + out.len() as u64).min(at + bytes.len() as u64);
            if start < end {
                let within = |base: u64| (start - base) as usize..(end - base) as usize;
                out[within(offset)].copy_from_slice(&bytes[within(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, length: u64) -> Done {
        self.0.lock().length = length;
        Ok(())
    }

    fn sync_data(&self) -> Done {
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Done {
        self.0.lock().writes.push((offset, bytes.to_vec()));
        Ok(())
    }
}

#[test]
fn a_frozen_file_passes_its_check_whatever_is_written_meanwhile() {
    use crate::Store;
    use crate::model::Scope;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    let writer = Store::create(&path).unwrap();
    let write = || (0..60).for_each(|_| _ = writer.begin(Scope::new()).unwrap());
    for store in [&writer, &Store::options().read_only().open(&path).unwrap()] {
        write();
        let frozen = store.engine.storage.file().unwrap().freeze().unwrap().unwrap();
        write();
        frozen.check().unwrap();
    }
}
