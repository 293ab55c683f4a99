//! The files on which this thread has a host's transaction open.
//!
//! Each handle of a file waits for the others' write lock, as it opens, writes and closes. Inside
//! a transaction, it would be waiting for its own thread.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::{Handle, close};

thread_local! {
    /// Each file, with the handles of it that were dropped meanwhile.
    static HELD: RefCell<Vec<(PathBuf, Vec<Handle>)>> = const { RefCell::new(Vec::new()) };
}

/// Must outlive the transaction.
pub(crate) struct Held(());

impl Held {
    pub(crate) fn new(path: &Path) -> Self {
        HELD.with_borrow_mut(|held| held.push((path.into(), Vec::new())));
        Self(())
    }

    /// `path` is canonical.
    pub(crate) fn includes(path: &Path) -> bool {
        HELD.try_with(|held| held.borrow().iter().any(|(file, _)| file == path)).unwrap_or(false)
    }

    pub(super) fn close_afterwards(path: &Path, database: Option<Handle>) {
        HELD.with_borrow_mut(|held| {
            if let Some((_, dropped)) = held.iter_mut().find(|(file, _)| file == path) {
                dropped.extend(database);
            }
        });
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        close(HELD.with_borrow_mut(Vec::pop));
    }
}
