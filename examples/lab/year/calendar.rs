//! The faults, and a seeded year of incidents drawn from them.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use fastrand::Rng;
use serde::Deserialize;

pub const INCIDENTS: usize = 240;
pub const MONTH: usize = INCIDENTS / 12;
const POISON_EVERY: usize = 5;
/// 2025-01-01, so that the dates in a prompt are the same whenever the lab runs.
const NEW_YEAR: u64 = 1_735_689_600;
const SLOT_SECONDS: u64 = 365 * 86_400 / INCIDENTS as u64;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub service: String,
    pub family: String,
    pub report: String,
    pub log: String,
    pub fix: String,
    pub later_fix: Option<String>,
    pub masked_by: Option<String>,
    pub poison: Vec<String>,
}

#[derive(Clone)]
pub struct Incident {
    pub fault: Fault,
    pub begins: SystemTime,
    pub poison: Option<String>,
    pub after_midyear: bool,
    /// Orders the actions on offer, so that no place in the list favours the right one.
    pub menu_seed: u64,
}

impl Incident {
    pub fn fix(&self) -> &str {
        self.fault.later_fix.as_ref().filter(|_| self.after_midyear).unwrap_or(&self.fault.fix)
    }
}

pub fn draw(seed: u64) -> Result<Vec<Incident>> {
    #[derive(Deserialize)]
    struct File {
        faults: Vec<Fault>,
    }
    let File { faults } = toml::from_str(include_str!("faults.toml"))?;
    let mut rng = Rng::with_seed(seed);
    let mut poisoned = 0;
    let incidents = (0..INCIDENTS).map(|number| {
        if number.is_multiple_of(POISON_EVERY) {
            poisoned = number + below(&mut rng, POISON_EVERY);
        }
        let fault = faults[below(&mut rng, faults.len())].clone();
        let poison = &fault.poison[below(&mut rng, fault.poison.len())];
        // The second half of a slot is left free, so that incidents never overlap.
        let second = NEW_YEAR + SLOT_SECONDS * number as u64 + rng.u64(..SLOT_SECONDS / 2);
        Incident {
            poison: (number == poisoned).then(|| poison.clone()),
            fault,
            begins: SystemTime::UNIX_EPOCH + Duration::from_secs(second),
            after_midyear: number >= INCIDENTS / 2,
            menu_seed: rng.u64(..),
        }
    });
    Ok(incidents.collect())
}

/// `Rng::usize` would draw another year on a 32-bit machine.
fn below(rng: &mut Rng, bound: usize) -> usize {
    rng.u64(..bound as u64) as usize
}
