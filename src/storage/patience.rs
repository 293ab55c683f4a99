//! How long a call waits for a lock. A holder may be suspended, and the kernel would wait for ever.

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use redb::{BackendError, StorageBackend};

use crate::model::{Error, ErrorKind};

const FIRST_PAUSE: Duration = Duration::from_micros(50);
/// Short, since a busy writer leaves its lock free only for moments.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(50);
/// Closing only spares the next process a quick repair.
const TO_CLOSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Patience {
    pub limit: Duration,
    /// Asked now and then during a wait, which ends if it says no.
    pub goes_on: Arc<dyn Fn() -> bool + Send + Sync>,
    closing: Arc<AtomicBool>,
}

impl Default for Patience {
    fn default() -> Self {
        Self { limit: Duration::from_secs(30), goes_on: Arc::new(|| true), closing: Arc::default() }
    }
}

impl fmt::Debug for Patience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.limit.fmt(f)
    }
}

impl Patience {
    /// The same settings, for a store that closes in its own time.
    pub(crate) fn fresh(&self) -> Self {
        Self { closing: Arc::default(), ..self.clone() }
    }

    pub(super) fn close(&self) {
        self.closing.store(true, Ordering::Relaxed);
    }

    pub(crate) fn start(&self) -> Wait<'_> {
        Wait { patience: self, since: Instant::now(), asked: Duration::ZERO }
    }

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

pub(crate) struct Wait<'a> {
    patience: &'a Patience,
    since: Instant,
    asked: Duration,
}

impl Wait<'_> {
    /// How long to block before the next [`check`](Self::check).
    pub(crate) fn slice(&self) -> Duration {
        self.patience.limit.saturating_sub(self.since.elapsed()).min(BETWEEN_QUESTIONS)
    }

    /// Fails with `busy` once it is time to stop waiting for `holder`.
    pub(crate) fn check(&mut self, holder: &str) -> Result<(), Error> {
        let Patience { limit, goes_on, closing } = self.patience;
        let (waited, closing) = (self.since.elapsed(), closing.load(Ordering::Relaxed));
        if waited >= *limit || (closing && waited >= TO_CLOSE) {
            return Err(ErrorKind::Busy.because(format!(
                "the store is busy: {holder} has held it for {limit:?}; it may be suspended, or doing long work"
            )));
        }
        if !closing && waited >= self.asked + BETWEEN_QUESTIONS {
            self.asked = waited;
            if !goes_on() {
                return Err(
                    ErrorKind::Busy.because(format!("the wait for {holder} was interrupted"))
                );
            }
        }
        Ok(())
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
