//! Connections, and the thread that drives them. A caller only blocks on a channel, so it may be
//! inside an async runtime of its own.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc as tasks, oneshot};
use tokio::task::AbortHandle;
use tokio_postgres::Client;

use super::settings::Settings;
use super::{Result, faults};
use crate::model::{Error, ErrorKind};
use crate::storage::Patience;

/// For connections to say goodbye, which spares the server's log a complaint.
const TO_CLOSE: Duration = Duration::from_millis(500);
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(50);

pub(super) struct Pool {
    pub settings: Settings,
    patience: Patience,
    runtime: Handle,
    connections: Mutex<Connections>,
    returned: Condvar,
    /// Each connection's task holds a clone, so the thread knows when all have ended.
    alive: Option<tasks::Sender<()>>,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

#[derive(Default)]
struct Connections {
    idle: Vec<(Arc<Client>, AbortHandle)>,
    lent: usize,
}

/// It is closed when dropped, unless it was [released](Self::release).
pub(super) struct Connection {
    pool: Arc<Pool>,
    open: Option<(Arc<Client>, AbortHandle)>,
    /// It may have died unnoticed while it lay in the pool.
    pub is_reused: bool,
}

/// How long to wait for an answer.
#[derive(Clone, Copy)]
pub(super) enum Until {
    /// Or until the host gives up, as on Ctrl-C.
    Interrupted(Duration),
    /// For a commit, whose outcome would be unknown.
    Elapsed(Duration),
}

impl Pool {
    pub(super) fn new(settings: Settings, patience: Patience) -> Result<Self> {
        let fault = |cause| Error::io("start the thread for PostgreSQL's connections", cause);
        let ((stop, stopped), (alive, mut ended)) = (oneshot::channel(), tasks::channel(1));
        let (started, start) = mpsc::channel();
        // Made on its own thread, since a runtime may not be dropped inside another.
        let drive = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = started.send(Ok(runtime.handle().clone()));
                runtime.block_on(async {
                    let _ = stopped.await;
                    let _ = tokio::time::timeout(TO_CLOSE, ended.recv()).await;
                });
                runtime.shutdown_background();
            }
            Err(cause) => _ = started.send(Err(cause)),
        };
        let thread = thread::Builder::new().name("hearsay-postgres".into()).spawn(drive);
        let thread = Some((stop, thread.map_err(fault)?));
        let runtime = start.recv().map_err(std::io::Error::other).flatten().map_err(fault)?;
        let (connections, returned, alive) = (Mutex::default(), Condvar::new(), Some(alive));
        Ok(Self { settings, patience, runtime, connections, returned, alive, thread })
    }

    /// A process has one writer at a time, and that waits for no reader.
    pub(super) fn lend(self: &Arc<Self>, is_writer: bool) -> Result<Connection> {
        let mut wait = self.patience.start();
        let idle = loop {
            let mut all = self.connections.lock();
            let is_full = |all: &mut Connections| !is_writer && all.lent >= self.settings.pool_size;
            self.returned.wait_while_for(&mut all, is_full, wait.slice());
            if !is_full(&mut all) {
                all.lent += 1;
                all.idle.retain(|(client, _)| !client.is_closed());
                break all.idle.pop();
            }
            drop(all);
            wait.check("every connection of the pool")?;
        };
        let mut lent = Connection { pool: Arc::clone(self), is_reused: idle.is_some(), open: idle };
        if !lent.is_reused {
            lent.open = Some(self.connect()?);
        }
        Ok(lent)
    }

    fn connect(&self) -> Result<(Arc<Client>, AbortHandle)> {
        let Settings { config, tls, name, .. } = &self.settings;
        // The client's own limit covers only the first packet.
        let each = config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let limit = each.saturating_mul(config.get_hosts().len().try_into().unwrap_or(u32::MAX));
        let (config, tls, alive) = (config.clone(), tls.connector.clone(), self.alive.clone());
        let connected = self.wait(Until::Interrupted(limit), async move {
            let (client, connection) = config.connect(tls).await?;
            let driver = tokio::spawn(connection.map(|_| drop(alive)));
            Ok((Arc::new(client), driver.abort_handle()))
        });
        connected?.map_err(|cause| faults::of(name, cause))
    }

    fn wait<T: Send + 'static>(
        &self,
        until: Until,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let ((answer, answered), since) = (mpsc::sync_channel(1), Instant::now());
        let task = self.runtime.spawn(async move { _ = answer.send(work.await) });
        let (Until::Interrupted(limit) | Until::Elapsed(limit)) = until;
        let (kind, why) = loop {
            match answered.recv_timeout(BETWEEN_QUESTIONS) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Disconnected) => {
                    break (ErrorKind::Unreachable, "the connection failed".into());
                }
                Err(_) if since.elapsed() > limit => {
                    break (ErrorKind::Unreachable, format!("no answer came in {limit:.0?}"));
                }
                Err(_) if matches!(until, Until::Interrupted(_)) && !(self.patience.goes_on)() => {
                    break (ErrorKind::Busy, "the wait for the server was interrupted".into());
                }
                Err(_) => {}
            }
        };
        task.abort();
        Err(kind.because(format!("{}: {why}", self.settings.name)))
    }

    /// When one connection has died, the others have most likely died too.
    pub(super) fn close_idle(&self) {
        self.connections.lock().idle.drain(..).for_each(|(_, driver)| driver.abort());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.connections.get_mut().idle.clear();
        self.alive = None;
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Connection {
    /// One round trip: all the statements that `work` starts before it first waits go out together.
    pub(super) fn exchange<T: Send + 'static, F>(
        &self,
        until: Until,
        work: impl FnOnce(Arc<Client>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = std::result::Result<T, tokio_postgres::Error>> + Send + 'static,
    {
        let name = &self.pool.settings.name;
        let closed = || ErrorKind::Unreachable.because(format!("{name}: connection closed"));
        let client = Arc::clone(&self.open.as_ref().ok_or_else(closed)?.0);
        self.pool.wait(until, work(client))?.map_err(|cause| faults::of(name, cause))
    }

    pub(super) fn execute(&self, until: Until, sql: String) -> Result<()> {
        self.exchange(until, |client| async move { client.batch_execute(&sql).await })
    }

    /// Gives it back, without waiting for a transaction that is still open to end.
    pub(super) fn release(mut self, is_in_transaction: bool) {
        if let Some((client, driver)) = self.open.take() {
            if is_in_transaction {
                // The first poll queues the statement, before any of the next borrower's.
                let _ = client.batch_execute("ROLLBACK").now_or_never();
            }
            self.pool.connections.lock().idle.push((client, driver));
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.open.iter().for_each(|(_, driver)| driver.abort());
        self.pool.connections.lock().lent -= 1;
        self.pool.returned.notify_one();
    }
}
