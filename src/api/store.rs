//! Opening a store, and what a host does with it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::Stream;
use crate::api::{Operator, Run, Transaction};
use crate::engine::{Engine, refuse_nested};
use crate::model::content::Signature;
use crate::model::state::RunState;
use crate::model::time::Clock;
use crate::model::{ErrorKind, Failure, Result, RunId, Scope};
use crate::policy::Policy;
use crate::protocol::names::Names;
use crate::protocol::operations::Op;
use crate::protocol::{Begun, Request, Response};
use crate::rules::runs::require_open;
use crate::storage::{Held, NewFile, Storage};

const DEFAULT_CACHE_BYTES: usize = 48 << 20;

/// A store, in a file or in memory. Clones share it, and any number of threads and processes may
/// write to one file. Whatever a call changed is on disk when it returns.
///
/// ```
/// use hearsaydb::{Scope, Store};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("memory.hearsay");
/// let id = Store::create(&path)?.begin(Scope::new())?.id();
///
/// // Later, or in another process:
/// Store::open(&path)?.resume(id)?.close()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Store {
    pub(crate) engine: Arc<Engine>,
}

impl Store {
    /// Creates a file with the built-in incident policy. It never replaces one.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().create(path)
    }

    /// Opens a file. It never creates one, and leaves any file that it refuses as it was.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(path)
    }

    /// A store with the built-in incident policy that lasts as long as its clones.
    pub fn in_memory() -> Result<Self> {
        Self::options().in_memory()
    }

    /// To choose a policy, a cache size or a clock.
    pub fn options() -> Options {
        Options {
            policy: None,
            accepted: Vec::new(),
            check_pages: None,
            cache_bytes: DEFAULT_CACHE_BYTES,
            clock: Clock::default(),
        }
    }

    /// Begins a clean run under the store's current policy.
    pub fn begin(&self, scope: Scope) -> Result<Run> {
        let begun: Begun =
            self.execute(Request::new(None, Op::begin(scope, None)))?.into_reply()?;
        Ok(self.handle(begun.id))
    }

    /// Makes any operation of a run, or a batch of them. [`Request`] has an example.
    pub fn execute(&self, request: Request) -> Result<Response> {
        self.engine.execute(request, &mut Names::new())
    }

    /// For requests that speak of what earlier ones made by name.
    pub fn stream(&self) -> Stream {
        Stream { store: self.clone(), names: Names::new() }
    }

    /// Goes on with an open run, which any process may have begun.
    pub fn resume(&self, id: RunId) -> Result<Run> {
        self.run_state(id).map(|_| self.handle(id))
    }

    /// The policy that new runs get.
    pub fn policy(&self) -> Result<Policy> {
        self.engine.read(|records| Ok(records.policy(records.current_policy()?)?))
    }

    /// Makes several calls with one commit. If `work` gives an `Err`, none of them happened.
    /// Other writers wait meanwhile, so do not call a model or a tool inside it.
    ///
    /// ```
    /// use hearsaydb::{Claim, Failure, Observation, Scope, Store, json};
    ///
    /// let seen = Store::in_memory()?.transaction(|tx| {
    ///     let run = tx.begin(Scope::new())?;
    ///     let seen = tx.observe(run, Observation::new("get_metrics", json!({"p99_ms": 120})))?;
    ///     let fields = json!({"p99_ms": seen.id().quote("p99_ms")});
    ///     tx.claim(run, Claim::new("checkout", "latency", "baseline", fields))?;
    ///     Ok::<_, Failure>(seen)
    /// })?;
    /// assert!(seen.committed()?.text.contains("120"));
    /// # Ok::<(), Failure>(())
    /// ```
    pub fn transaction<T, E: From<Failure>>(
        &self,
        work: impl FnOnce(&mut Transaction<'_, '_>) -> Result<T, E>,
    ) -> Result<T, E> {
        Transaction::run(&self.engine, work)
    }

    /// The operator's view. `name` is logged with each act. Never hand it to a model's tools.
    pub fn operator(&self, name: impl Into<String>) -> Operator {
        Operator { engine: Arc::clone(&self.engine), name: name.into() }
    }

    pub(crate) fn handle(&self, id: RunId) -> Run {
        Run { store: self.clone(), id, request_id: None }
    }

    pub(crate) fn run_state(&self, id: RunId) -> Result<RunState> {
        self.engine.read(|records| {
            let run = records.find(id.0)?.map(|event| records.try_run(event.position));
            require_open(id, run.transpose()?.flatten())
        })
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("path", &self.engine.storage.path()).finish()
    }
}

/// How to open a [`Store`].
///
/// ```
/// use hearsaydb::{Policy, Store};
///
/// let policy: Policy = "[actions.send_invoice]\nallow = 'clean-run'".parse()?;
/// let store = Store::options().policy(policy).cache_size(8 << 20).in_memory()?;
/// assert_eq!(store.policy()?.actions().collect::<Vec<_>>(), ["send_invoice"]);
/// # Ok::<(), hearsaydb::Failure>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    policy: Option<Policy>,
    accepted: Vec<Policy>,
    check_pages: Option<bool>,
    cache_bytes: usize,
    clock: Clock,
}

impl Options {
    /// The policy of a new store. An existing store must already have it, or opening fails with
    /// [`ErrorKind::PolicyMismatch`]: only [`Operator::set_policy`] changes a store's policy.
    /// Comments, layout and the order of keys make no difference.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy: Some(policy), ..self }
    }

    /// Another policy that an existing store may have, so that one build of a host starts both
    /// before and after [`Operator::set_policy`]. Runs always get the store's policy. A new store
    /// gets the one given to [`policy`](Self::policy), or else the first of these.
    ///
    /// ```
    /// use hearsaydb::{Policy, Store};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("memory.hearsay");
    /// let old: Policy = "actions.refund.allow = 'approval'".parse()?;
    /// let new: Policy = "actions.refund.allow = 'clean-run'".parse()?;
    /// Store::options().policy(old.clone()).create(&path)?;
    ///
    /// let store = Store::options().policy(new).also_accept(old.clone()).open(&path)?;
    /// assert_eq!(store.policy()?.hash(), old.hash());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn also_accept(mut self, policy: Policy) -> Self {
        self.accepted.push(policy);
        self
    }

    /// The bytes of the file to keep in memory. The default is 48 MiB.
    pub fn cache_size(self, bytes: usize) -> Self {
        Self { cache_bytes: bytes, ..self }
    }

    /// Whether opening a file checks every page of it. By default a file of up to 64 MiB is
    /// checked. Each record is checked as it is read either way, but only this check and
    /// [`Operator::verify`] notice a damaged link between pages. Turn it off to
    /// [export](Operator::export) the log of a damaged store.
    pub fn check_pages(self, check: bool) -> Self {
        Self { check_pages: Some(check), ..self }
    }

    /// The clock by which readings age and claims and approvals expire, for tests and simulations.
    pub fn clock(self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Clock(Arc::new(now)), ..self }
    }

    /// As [`Store::create`]. On Unix the file can be read by its owner only.
    pub fn create(&self, path: impl AsRef<Path>) -> Result<Store> {
        let (file, storage) = NewFile::new(path.as_ref(), self.cache_bytes)?;
        drop(self.found(storage)?);
        file.publish()?;
        Self { policy: None, accepted: Vec::new(), check_pages: Some(false), ..self.clone() }
            .open(path)
    }

    /// As [`Store::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Store> {
        if path.as_ref().canonicalize().is_ok_and(|path| Held::includes(&path)) {
            return refuse_nested();
        }
        let store = self.store(Storage::open(path.as_ref(), self.cache_bytes, self.check_pages)?);
        store.engine.upgrade()?;
        if self.named().next().is_some()
            && let current = store.policy()?
            && !self.named().any(|named| named.names(&current))
        {
            let message = format!(
                "{} has the policy {:.12}, which was not given; compare with `hearsay policy diff`, \
                 and then accept both, or change it with `hearsay policy set`",
                path.as_ref().display(),
                current.hash()
            );
            return Err(ErrorKind::PolicyMismatch.because(message).into());
        }
        Ok(store)
    }

    /// Opens the file, and first creates it if there is none. Processes may race to do so.
    pub fn open_or_create(&self, path: impl AsRef<Path>) -> Result<Store> {
        match self.create(&path) {
            Err(Failure::Error(error)) if error.kind() == ErrorKind::AlreadyExists => {
                self.open(path)
            }
            created => created,
        }
    }

    /// As [`Store::in_memory`].
    pub fn in_memory(&self) -> Result<Store> {
        self.found(Storage::in_memory(self.cache_bytes)?)
    }

    fn named(&self) -> impl Iterator<Item = &Policy> {
        self.policy.iter().chain(&self.accepted)
    }

    /// Gives empty storage its first event, the policy.
    pub(crate) fn found(&self, storage: Storage) -> Result<Store> {
        let (store, policy) =
            (self.store(storage), self.named().next().cloned().unwrap_or_default());
        store.engine.write(|executor| executor.set_policy(&policy, Signature::default()))?;
        Ok(store)
    }

    pub(crate) fn store(&self, storage: Storage) -> Store {
        Store { engine: Arc::new(Engine::new(storage, self.clock.clone())) }
    }
}
