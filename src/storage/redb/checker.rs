//! Checks each page as redb reads it, against the checksum that its parent holds.
//!
//! redb reaches a page only by a link in the header or in a page that it has read, or by having
//! written it. All three pass through here first, so a page with nothing expected of it is damage.
//!
//! No stale link is ever noted: a page is read only while a snapshot or the write lock keeps it,
//! and all beneath it, from being reused. Nor is a fresh one missed: when another process commits,
//! redb drops its cache and starts again from the header.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::layout::{Expected, HEADER_BYTES, Header, Link, PAGE_BYTES};

const CHUNK: usize = 256;

/// What is wrong with the file. It passes through redb as a backend's error.
#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("its header cannot be read")]
    Header,
    #[error("the page at byte {0} does not match its checksum")]
    Page(u64),
}

impl From<Damage> for BackendError {
    fn from(damage: Damage) -> Self {
        Self::Other(Box::new(damage))
    }
}

/// By page number. It takes a dozen bytes for a page, in those parts of the file that were linked to.
#[derive(Default)]
struct Expectations(Vec<Option<Box<[Option<Expected>; CHUNK]>>>);

impl Expectations {
    fn index(offset: u64) -> Option<(usize, usize)> {
        let page = u32::try_from(offset / PAGE_BYTES).ok()? as usize;
        Some((page / CHUNK, page % CHUNK))
    }

    fn get(&self, offset: u64) -> Option<Expected> {
        let (chunk, page) = Self::index(offset)?;
        self.0.get(chunk)?.as_ref()?[page]
    }

    fn set(&mut self, offset: u64, expected: Expected) {
        let Some((chunk, page)) = Self::index(offset) else { return };
        if chunk >= self.0.len() {
            self.0.resize(chunk + 1, None);
        }
        self.0[chunk].get_or_insert_with(|| Box::new([None; CHUNK]))[page] = Some(expected);
    }

    fn note(&mut self, links: Vec<Link>) {
        links.into_iter().for_each(|link| self.set(link.offset, link.expected));
    }
}

#[derive(Default)]
pub(super) struct Checker {
    expected: Mutex<Expectations>,
    /// Until a writer's first read of the header, which it makes under the write lock.
    is_recovering: AtomicBool,
    is_off: bool,
}

impl Checker {
    /// For a handle that may write.
    pub(super) fn recovering(self) -> Self {
        Self { is_recovering: AtomicBool::new(true), ..self }
    }

    /// For the rescue of a file that is known to be damaged.
    pub(super) fn off() -> Self {
        Self { is_off: true, ..Self::default() }
    }

    pub(super) fn read(
        &self,
        file: &impl StorageBackend,
        offset: u64,
        out: &mut [u8],
    ) -> Result<(), BackendError> {
        file.read(offset, out)?;
        if offset == 0 {
            // A shorter read is of the magic number.
            return out.try_into().map_or(Ok(()), |header| self.check_header(file, header));
        }
        if !self.is_off {
            let expected = self.expected.lock().get(offset);
            let links = expected.and_then(|page| page.check(out)).ok_or(Damage::Page(offset))?;
            self.expected.lock().note(links);
        }
        Ok(())
    }

    pub(super) fn write(
        &self,
        file: &impl StorageBackend,
        offset: u64,
        data: &[u8],
    ) -> Result<(), BackendError> {
        if let (0, Ok(mut header)) = (offset, data.try_into().map(Header)) {
            header.copy_flags();
            return file.write(0, &header.0);
        }
        let expected = Expected::exactly(data);
        self.expected.lock().set(offset, expected);
        file.write(offset, data)
    }

    fn check_header(
        &self,
        file: &impl StorageBackend,
        out: &mut [u8; HEADER_BYTES],
    ) -> Result<(), BackendError> {
        let mut header = Header(*out);
        let is_sound = header.correct_flags() && header.has_usual_sizes();
        if self.is_off {
            header.skip_recovery();
        } else if !is_sound {
            return Err(Damage::Header.into());
        }
        // Without the copies, a flipped flag looks just like a kill in the middle of a commit.
        // If the later commit is whole, to keep it is right in both cases.
        if self.is_recovering.swap(false, Ordering::Relaxed)
            && !header.has_copies()
            && let Some(roots) = header.later_roots()
            && is_whole(file, roots, |_, _| ())?
        {
            header.swap_slots();
        }
        let roots = header.roots();
        self.expected.lock().note(roots);
        *out = header.0;
        Ok(())
    }
}

/// Visits the pages beneath some links, until one fails its check.
pub(super) fn is_whole(
    file: &impl StorageBackend,
    mut links: Vec<Link>,
    mut visit: impl FnMut(u64, &[u8]),
) -> Result<bool, BackendError> {
    let (length, mut page) = (file.len()?, Vec::new());
    while let Some(link) = links.pop() {
        if link.offset + link.length > length {
            return Ok(false);
        }
        page.resize(usize::try_from(link.length).map_err(io::Error::other)?, 0);
        file.read(link.offset, &mut page)?;
        let Some(children) = link.expected.check(&page) else { return Ok(false) };
        visit(link.offset, &page);
        links.extend(children);
    }
    Ok(true)
}
