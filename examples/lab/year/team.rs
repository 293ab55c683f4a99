//! What lasts from one incident to the next: the store, its clock and the person.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use hearsaydb::{MemoryTools, Store};
use parking_lot::Mutex;

use super::calendar::Fault;
use super::person::Person;
use super::setup::{PROOFS, Setup};

pub struct Team {
    pub setup: Setup,
    pub store: Store,
    pub memory: MemoryTools,
    pub person: Person,
    pub clock: Clock,
}

#[derive(Clone)]
pub struct Clock(Arc<Mutex<SystemTime>>);

impl Clock {
    pub fn set(&self, time: SystemTime) {
        *self.0.lock() = time;
    }

    pub fn pass(&self, time: Duration) {
        *self.0.lock() += time;
    }
}

impl Team {
    pub fn new(setup: Setup, seed: u64) -> Result<Self> {
        let clock = Clock(Arc::new(Mutex::new(SystemTime::UNIX_EPOCH)));
        let (policy, now) = (setup.policy()?, clock.clone());
        let memory = MemoryTools::new(policy.clone()).pinned();
        Ok(Self {
            setup,
            store: Store::options().policy(policy).clock(move || *now.0.lock()).in_memory()?,
            memory: if setup.clean_recall { memory.clean() } else { memory },
            person: Person::new(setup.careless, seed),
            clock,
        })
    }

    /// The actions that are proven under a fault's key just now.
    pub fn proven(&self, fault: &Fault) -> Result<Vec<String>> {
        let remedies = self.store.operator("host").remedies(None, Some(&fault.service))?;
        let proven = remedies
            .into_iter()
            .filter(|filed| filed.fault_family == fault.family && filed.remedy.proven >= PROOFS);
        Ok(proven.map(|filed| filed.remedy.action).collect())
    }
}
