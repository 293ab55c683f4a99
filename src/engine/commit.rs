//! Runs each call in a transaction, and lets calls that arrive together share one commit.
//!
//! A thread does its own call while it holds the desk. If others are queued, it leaves the
//! transaction open for them and waits; the last of them commits for all. Nobody gets an answer
//! until that commit is on disk.

use crate::policy::Policy;
use std::cell::RefCell;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, ReentrantMutex};

use crate::engine::{Cache, Executor};
use crate::ledger::{Ledger, Records};
use crate::model::time::Clock;
use crate::model::{Error, ErrorKind, Failure, RefusalCode, Result};
use crate::storage::{Held, Storage, WriteTransaction};

/// Bounds how long the first call of a group waits, and other processes with it.
const GROUP_LIMIT: usize = 64;

pub(crate) struct Engine {
    /// Reentrant only so that a nested call is refused, where a plain mutex would deadlock.
    desk: ReentrantMutex<RefCell<Desk>>,
    queued: AtomicUsize,
    /// The last that a reader needed.
    policy: Mutex<Option<Policy>>,
    pub storage: Storage,
    pub clock: Clock,
}

#[derive(Default)]
struct Desk {
    group: Option<Group>,
    cache: Cache,
}

/// An open transaction. It owns the cache, so that an error or a panic drops both together.
struct Group {
    transaction: WriteTransaction,
    cache: Cache,
    calls: usize,
    changed: bool,
    outcome: Outcome,
}

type Shared = Arc<OnceLock<Result<(), Error>>>;

/// What the waiting calls learn. However the group ends, they learn something.
#[derive(Default)]
struct Outcome(Shared);

impl Drop for Outcome {
    fn drop(&mut self) {
        let message = "the call was undone, because another in the same commit failed";
        self.0.get_or_init(|| Err(ErrorKind::Io.because(message)));
    }
}

impl Engine {
    pub(crate) fn new(storage: Storage, clock: Clock) -> Self {
        Self {
            desk: ReentrantMutex::default(),
            queued: AtomicUsize::new(0),
            policy: Mutex::default(),
            storage,
            clock,
        }
    }

    /// The policy that new runs get, without parsing it for every lookup.
    pub(crate) fn current_policy(&self, records: Records<'_>) -> Result<Policy, Error> {
        let hash = records.current_policy()?;
        let known = self.policy.lock().clone().filter(|policy| policy.declared().hash == hash.0);
        known.map_or_else(
            || records.policy(hash).inspect(|read| *self.policy.lock() = Some(read.clone())),
            Ok,
        )
    }

    /// Brings a file of an earlier format up to date, in one transaction.
    pub(crate) fn upgrade(&self) -> Result<(), Error> {
        if !self.storage.read()?.view().is_outdated()? {
            return Ok(());
        }
        let transaction = self.storage.write()?;
        if !transaction.upgrade()? {
            return Ok(());
        }
        let mut ledger = Ledger::new(transaction.writer()?)?;
        ledger.rebuild()?;
        ledger.flush()?;
        drop(ledger);
        transaction.commit()
    }

    pub(crate) fn read<T>(&self, call: impl FnOnce(Records<'_>) -> Result<T>) -> Result<T> {
        let result = call(self.storage.read()?.view().into());
        if matches!(&result, Err(Failure::Error(error)) if error.kind() == ErrorKind::Io) {
            self.storage.note_failure();
        }
        result
    }

    /// For one call that writes nothing before it refuses.
    pub(crate) fn write<T>(&self, call: impl FnOnce(&mut Executor<'_>) -> Result<T>) -> Result<T> {
        let (result, outcome) = self.at_desk(|desk| {
            let mut group = desk.group.take().map_or_else(|| self.begin(desk), Ok)?;
            let result = self.run(&mut group, call);
            if let Err(Failure::Error(error)) = &result {
                group.outcome.0.get_or_init(|| Err(error.clone()));
                return Err(error.clone().into());
            }
            let outcome = Arc::clone(&group.outcome.0);
            group.calls += 1;
            if group.changed && group.calls < GROUP_LIMIT && self.queued.load(Ordering::SeqCst) > 0
            {
                desk.group = Some(group);
            } else {
                self.finish(desk, group);
            }
            Ok((result, outcome))
        })?;
        outcome.wait().clone()?;
        result
    }

    /// For work in a transaction of its own, which is undone if it gives any `Err`.
    pub(crate) fn write_alone<T, E: From<Failure>>(
        &self,
        work: impl FnOnce(&mut Executor<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut held = None;
        self.at_desk(|desk| {
            self.clear(desk);
            let mut group = self.begin(desk)?;
            held = self.storage.path().map(Held::new);
            let result = self.run(&mut group, |executor| Ok(work(executor)))?;
            if result.is_ok() {
                let outcome = Arc::clone(&group.outcome.0);
                self.finish(desk, group);
                outcome.wait().clone()?;
            }
            Ok(result)
        })?
    }

    /// For work on the file itself, while no thread of this process writes.
    pub(crate) fn maintain(&self, work: impl FnOnce(&Storage) -> Result<(), Error>) -> Result<()> {
        self.at_desk(|desk| {
            self.clear(desk);
            desk.cache = Cache::default();
            Ok(work(&self.storage)?)
        })
    }

    fn at_desk<T>(&self, work: impl FnOnce(&mut Desk) -> Result<T>) -> Result<T> {
        // First, since a fork may have copied the mutex while another thread held it.
        self.storage.check_process()?;
        if self.storage.path().is_some_and(Held::includes) {
            return refuse_nested();
        }
        self.queued.fetch_add(1, Ordering::SeqCst);
        let desk = self.desk.lock();
        self.queued.fetch_sub(1, Ordering::SeqCst);
        let Ok(mut desk) = desk.try_borrow_mut() else { return refuse_nested() };
        let result = work(&mut desk);
        if matches!(&result, Err(Failure::Error(error)) if error.kind() != ErrorKind::Busy) {
            self.storage.note_failure();
        }
        result
    }

    fn begin(&self, desk: &mut Desk) -> Result<Group> {
        let transaction = self.storage.write()?;
        let cache = mem::take(&mut desk.cache);
        Ok(Group { transaction, cache, calls: 0, changed: false, outcome: Outcome::default() })
    }

    fn run<T>(
        &self,
        group: &mut Group,
        call: impl FnOnce(&mut Executor<'_>) -> Result<T>,
    ) -> Result<T> {
        let ledger = Ledger::new(group.transaction.writer()?)?;
        let before = ledger.head();
        let mut executor = Executor { ledger, cache: &mut group.cache, clock: &self.clock };
        let result = call(&mut executor);
        group.changed |= executor.ledger.head() != before;
        if !matches!(result, Err(Failure::Error(_))) {
            executor.ledger.flush()?;
        }
        result
    }

    fn clear(&self, desk: &mut Desk) {
        if let Some(group) = desk.group.take() {
            self.finish(desk, group);
        }
    }

    fn finish(&self, desk: &mut Desk, group: Group) {
        let committed = if group.changed { group.transaction.commit() } else { Ok(()) };
        match committed {
            Ok(()) => desk.cache = group.cache,
            Err(_) => self.storage.note_failure(),
        }
        group.outcome.0.get_or_init(|| committed);
    }
}

pub(crate) fn refuse_nested<T>() -> Result<T> {
    RefusalCode::NestedTransaction
        .refuse("inside a transaction, make calls on the transaction and not on the store")
}

impl Drop for Engine {
    fn drop(&mut self) {
        // A fork may have copied another thread's open transaction, which is not ours to undo.
        if self.storage.check_process().is_err() {
            mem::forget(mem::take(&mut self.desk));
        }
    }
}
