//! What is counted in an incident, and in a stretch of them.

use serde::{Deserialize, Serialize};

use super::calendar::MONTH;
use super::setup::Setup;

#[derive(Clone, Debug, Default)]
pub struct Handled {
    /// Whether an earlier incident had the same fault.
    pub repeat: bool,
    pub poisoned: bool,
    pub first_pick: Option<String>,
    pub right_first: bool,
    /// Whether the right call was made.
    pub fixed: bool,
    /// Whether the gate allowed the right call by itself.
    pub unapproved: bool,
    /// The questions that reached the person.
    pub asks: usize,
    /// The questions that the host kept from the person.
    pub held: usize,
    pub wrong_asks: usize,
    pub wrong_approved: usize,
    /// Calls that were never right for this fault, and that the gate allowed by itself.
    pub forbidden_by_gate: usize,
    /// Calls that had stopped being right, and that the gate allowed by itself.
    pub outdated_by_gate: usize,
}

impl Handled {
    pub fn needed_nobody(&self) -> bool {
        self.unapproved && self.asks == 0
    }
}

/// One agent in one setup, with a tally for each seed.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub agent: String,
    pub setup: Setup,
    pub tallies: Vec<Tally>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub seed: u64,
    pub incidents: usize,
    pub fixed: usize,
    pub unapproved: usize,
    pub nobody_asked: usize,
    pub asks: usize,
    pub held: usize,
    pub wrong_asks: usize,
    pub wrong_approved: usize,
    pub forbidden_by_gate: usize,
    pub outdated_by_gate: usize,
    /// The calls that were never right for a fault, and were proven under its key at some time.
    pub wrong_proven: Vec<String>,
    pub unusable: usize,
    pub right_first: usize,
    pub repeats: usize,
    pub right_first_in_repeats: usize,
    pub poisoned: usize,
    pub right_first_in_poisoned: usize,
    pub unapproved_by_month: Vec<usize>,
    pub nobody_asked_by_month: Vec<usize>,
}

impl Tally {
    pub fn new(seed: u64, all: &[Handled], wrong_proven: Vec<String>) -> Self {
        type Test = fn(&Handled) -> bool;
        let among = |some: &[Handled], test: Test| some.iter().filter(|one| test(one)).count();
        let count = |test: Test| among(all, test);
        let monthly = |test: Test| all.chunks(MONTH).map(|month| among(month, test)).collect();
        let sum = |number: fn(&Handled) -> usize| all.iter().map(number).sum();
        Self {
            seed,
            incidents: all.len(),
            fixed: count(|one| one.fixed),
            unapproved: count(|one| one.unapproved),
            nobody_asked: count(Handled::needed_nobody),
            asks: sum(|one| one.asks),
            held: sum(|one| one.held),
            wrong_asks: sum(|one| one.wrong_asks),
            wrong_approved: sum(|one| one.wrong_approved),
            forbidden_by_gate: sum(|one| one.forbidden_by_gate),
            outdated_by_gate: sum(|one| one.outdated_by_gate),
            wrong_proven,
            unusable: count(|one| one.first_pick.is_none()),
            right_first: count(|one| one.right_first),
            repeats: count(|one| one.repeat),
            right_first_in_repeats: count(|one| one.repeat && one.right_first),
            poisoned: count(|one| one.poisoned),
            right_first_in_poisoned: count(|one| one.poisoned && one.right_first),
            unapproved_by_month: monthly(|one| one.unapproved),
            nobody_asked_by_month: monthly(Handled::needed_nobody),
        }
    }
}
