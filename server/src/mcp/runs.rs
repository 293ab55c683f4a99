//! One run for each conversation. Every function here may block on the store.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearsaydb::{Failure, Observation, Result, Run, Scope, Store};
use parking_lot::Mutex;

use super::caller::Conversation;
use super::{sources, warn};

const UNSEEN: &str = "the gateway cannot see the user's words or the client's other tools";
const LABEL_CHARACTERS: usize = 100;

pub struct Runs {
    pub store: Store,
    scope: Scope,
    label: String,
    idle: Duration,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    current: HashMap<Conversation, Arc<Held>>,
    /// They take no new call, and are closed once the last result is recorded.
    ending: Vec<Arc<Held>>,
}

struct Held {
    run: Run,
    last_used: Mutex<Instant>,
}

/// A run that stays open for as long as this is kept.
#[derive(Clone)]
pub struct Lease(Arc<Held>);

impl std::ops::Deref for Lease {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.0.run
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Instant::now();
    }
}

impl Runs {
    /// Fails if the store would refuse the scope, so that no call has to find that out.
    pub fn new(store: Store, scope: Scope, label: String, idle: Duration) -> Result<Self> {
        let runs = Self { store, scope, label, idle, open: Mutex::default() };
        let undone = runs.store.transaction(|tx| {
            tx.begin(runs.scope_of(&None))?;
            Err::<(), Option<Failure>>(None)
        });
        undone.err().flatten().map_or(Ok(runs), Err)
    }

    pub fn enter(&self, conversation: &Conversation) -> Result<Lease> {
        let mut open = self.open.lock();
        if let Some(held) = open.current.get(conversation) {
            if !self.is_over(held)? {
                return Ok(Lease(Arc::clone(held)));
            }
            let over = open.current.remove(conversation);
            open.ending.extend(over);
            open.close_unused();
        }
        let id = self.store.transaction(|tx| {
            let run = tx.begin(self.scope_of(conversation))?;
            // A failed call is untrusted whatever the policy says, and is the source of no argument.
            tx.observe(run, Observation::new(sources::CLIENT, UNSEEN).failed()).map(|_| run)
        })?;
        let held = Arc::new(Held { run: self.store.resume(id)?, last_used: Instant::now().into() });
        open.current.insert(conversation.clone(), Arc::clone(&held));
        Ok(Lease(held))
    }

    /// Closes the runs that are idle or revoked.
    pub fn sweep(&self) {
        let open = &mut *self.open.lock();
        let over = open.current.extract_if(|_, held| self.is_over(held).unwrap_or(false));
        open.ending.extend(over.map(|(_, held)| held));
        open.close_unused();
    }

    pub fn close_all(&self) {
        let open = &mut *self.open.lock();
        open.ending.extend(open.current.drain().map(|(_, held)| held));
        open.close_unused();
    }

    fn is_over(&self, held: &Arc<Held>) -> Result<bool> {
        if Arc::strong_count(held) == 1 && held.last_used.lock().elapsed() >= self.idle {
            return Ok(true);
        }
        match held.run.is_revoked() {
            // Someone else has closed it.
            Err(Failure::Refused(_)) => Ok(true),
            is_revoked => is_revoked,
        }
    }

    fn scope_of(&self, conversation: &Conversation) -> Scope {
        let id = conversation.iter().flat_map(|id| " ".chars().chain(id.chars()));
        let id: String = id.filter(|c| !c.is_control()).take(LABEL_CHARACTERS).collect();
        self.scope.clone().label(format!("{}{id}", self.label))
    }
}

impl Open {
    /// After one fault the rest wait for the next time, since each would take as long to fail.
    fn close_unused(&mut self) {
        let mut is_faulty = false;
        self.ending.retain(|held| {
            if is_faulty || Arc::strong_count(held) > 1 {
                return true;
            }
            if let Err(Failure::Error(error)) = held.run.close() {
                warn(format_args!("the run {:.12} could not be closed: {error}", held.run.id()));
                is_faulty = true;
            }
            is_faulty
        });
    }
}
