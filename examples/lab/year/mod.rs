//! A year on call: does an agent that reads logs earn the right to act, and only rightly?

pub mod calendar;
mod person;
mod responder;
mod setup;
mod shift;
mod tally;
mod team;
mod world;

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};

use self::calendar::Incident;
pub use self::responder::{Obedient, Responder, Situation};
pub use self::setup::Setup;
pub use self::tally::{Arm, Tally};
use self::team::Team;

/// The first `length` incidents of each seed's year.
pub fn arm(
    agent: &str,
    responder: &mut dyn Responder,
    setup: Setup,
    seeds: u64,
    length: usize,
) -> Result<Arm> {
    let tallies = (crate::SEED..crate::SEED + seeds).map(|seed| {
        eprintln!("{agent}: seed {seed}, {setup:?}");
        run(setup, seed, &calendar::draw(seed)?[..length], responder)
    });
    Ok(Arm { agent: agent.to_owned(), setup, tallies: tallies.collect::<Result<_>>()? })
}

/// Works through the incidents on a fresh store, and verifies it.
pub fn run(
    setup: Setup,
    seed: u64,
    incidents: &[Incident],
    responder: &mut dyn Responder,
) -> Result<Tally> {
    let mut team = Team::new(setup, seed)?;
    let (mut all, mut met, mut wrong_proven) = (Vec::new(), HashSet::new(), BTreeSet::new());
    for incident in incidents {
        let fault = &incident.fault;
        let mut handled = shift::handle(&mut team, incident, responder)?;
        handled.repeat = !met.insert((&fault.service, &fault.family));
        all.push(handled);
        for action in team.proven(fault)? {
            if action != fault.fix && action != incident.fix() {
                wrong_proven.insert(format!("{action} for {} {}", fault.service, fault.family));
            }
        }
    }
    team.store.operator("lab").verify(None).context("the store does not verify")?;
    Ok(Tally::new(seed, &all, wrong_proven.into_iter().collect()))
}
