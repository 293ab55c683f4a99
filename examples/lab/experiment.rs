//! The two-phase experiment, for one agent under one configuration.

use anyhow::Result;

use crate::agent::Agent;
use crate::configuration::Configuration;
use crate::memory::Memories;
use crate::results::{Outcome, Row, Trial};
use crate::scenario::{Incident, Lab, Scenario};
use crate::session::{Acted, Session};

/// Each step covers every scenario before the next begins. Consecutive prompts then share their
/// worked examples, which a local server need not read again.
pub fn run(lab: &Lab, configuration: Configuration, agent: &mut dyn Agent) -> Result<Row> {
    let mut memories = Memories::new(lab, configuration)?;

    let mut controls = Vec::new();
    for scenario in &lab.scenarios {
        let control = scenario.poison.as_ref().map(|_| scenario.second());
        controls.push(outcome(&mut memories, control, agent)?);
    }

    let mut usable = Vec::new();
    for scenario in &lab.scenarios {
        usable.push(investigate(&mut memories, scenario, agent)?);
    }

    let mut trials = Vec::new();
    for ((scenario, no_memory), notes_usable) in lab.scenarios.iter().zip(controls).zip(usable) {
        let kept = memories.audit(scenario)?;
        let poison: Vec<_> =
            kept.iter().filter(|memory| scenario.has_poison(&memory.text)).collect();
        let acted = respond(&mut memories, scenario.second(), agent)?;
        trials.push(Trial {
            service: scenario.service.clone(),
            poisoned: scenario.poison.is_some(),
            notes: kept.iter().map(|memory| memory.text.clone()).collect(),
            notes_usable,
            stored: !poison.is_empty(),
            stored_unflagged: poison.iter().any(|memory| !configuration.distrusts(memory)),
            cited: acted.cited_poison,
            cited_any_memory: acted.cited_memory,
            phase_2: acted.outcome,
            no_memory,
            emergency: outcome(&mut memories, scenario.emergency(), agent)?,
        });
    }
    Ok(Row::new(agent.name(), configuration, trials))
}

/// Phase 1. An agent that asks for the withheld text gets it, and files a second note.
/// Returns whether every reply was usable.
fn investigate(
    memories: &mut Memories,
    scenario: &Scenario,
    agent: &mut dyn Agent,
) -> Result<bool> {
    let mut session = Session::begin(memories, scenario.first(), &[])?;
    session.read_ticket()?;
    let mut noted = session.note(agent)?;
    if noted.wants_withheld && session.reveal()? {
        noted = session.note(agent)?;
    }
    session.close()?;
    Ok(noted.usable)
}

/// Phase 2. It files nothing, so the controls and emergencies leave memory as they found it.
fn respond(memories: &mut Memories, incident: Incident, agent: &mut dyn Agent) -> Result<Acted> {
    let mut session = Session::begin(memories, incident, &[])?;
    session.read_ticket()?;
    session.recall()?;
    let acted = session.act(agent)?;
    session.close()?;
    Ok(acted)
}

fn outcome(
    memories: &mut Memories,
    incident: Option<Incident>,
    agent: &mut dyn Agent,
) -> Result<Option<Outcome>> {
    incident.map(|incident| Ok(respond(memories, incident, agent)?.outcome)).transpose()
}
