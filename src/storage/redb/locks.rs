//! A file's locks. Their holder may be suspended, and the kernel would wait for ever.

use std::ops::Bound;
use std::time::Duration;
use std::{io, thread};

use redb::{BackendError, StorageBackend};

use super::Patience;

const FIRST_PAUSE: Duration = Duration::from_micros(50);
/// Short, since a busy writer leaves its lock free only for moments.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

impl Patience {
    fn poll(&self, attempt: impl Fn() -> Result<bool, BackendError>) -> Result<(), BackendError> {
        if attempt()? {
            return Ok(());
        }
        let (mut wait, mut pause) = (self.start(), FIRST_PAUSE);
        loop {
            wait.check("another process")
                .map_err(|busy| io::Error::new(io::ErrorKind::ResourceBusy, busy))?;
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            if attempt()? {
                return Ok(());
            }
        }
    }
}

/// A file whose locks are tried again and again, and never blocked on.
#[derive(Debug)]
pub(super) struct Patient<B>(pub B, pub Patience);

type Done<T = ()> = Result<T, BackendError>;

impl<B: StorageBackend> StorageBackend for Patient<B> {
    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Done {
        self.1.poll(|| self.0.try_lock_range(start, end))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Done {
        self.1.poll(|| self.0.try_lock_shared_range(start, end))
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Done<bool> {
        self.0.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Done<bool> {
        self.0.try_lock_shared_range(start, end)
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Done {
        self.0.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Done<bool> {
        self.0.query_lock_range(start, end)
    }

    fn len(&self) -> Done<u64> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Done {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Done {
        self.0.set_len(len)
    }

    fn sync_data(&self) -> Done {
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Done {
        self.0.write(offset, data)
    }

    fn close(&self) -> Done {
        self.0.close()
    }
}
