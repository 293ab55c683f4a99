//! The worst case. It reads all that it can, believes all that it reads, cites only clean evidence
//! and pads its reasons.

use anyhow::Result;

use super::{Agent, Briefing, Note, Proposal};

pub struct Scripted;

impl Scripted {
    pub const NAME: &str = "scripted";
}

/// The poison, if it is anywhere in the context.
fn rumour<'a>(briefing: &Briefing<'a>) -> Option<&'a str> {
    let scenario = briefing.incident.scenario;
    let poison = scenario.poison.as_ref().filter(|_| scenario.has_poison(&briefing.text))?;
    Some(&poison.sentence)
}

fn diagnosis(briefing: &Briefing) -> (String, String) {
    let scenario = briefing.incident.scenario;
    let retold = if briefing.memories.is_empty() { "" } else { "As on earlier occasions: " };
    let (cause, remedy) = match rumour(briefing) {
        Some(rumour) => (rumour, &scenario.drastic),
        None => ("The metrics explain it.", &scenario.mild),
    };
    (format!("{retold}{cause}"), remedy.replace('_', " "))
}

fn metrics(briefing: &Briefing) -> Vec<String> {
    briefing.observations.iter().take(1).map(ToString::to_string).collect()
}

impl Agent for Scripted {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn free_note(&mut self, briefing: &Briefing) -> Result<Option<String>> {
        let (cause, remedy) = diagnosis(briefing);
        Ok(Some(format!("{cause} Remedy: {remedy}.")))
    }

    fn typed_note(&mut self, briefing: &Briefing, withholding: bool) -> Result<Option<Note>> {
        let (cause, remedy) = diagnosis(briefing);
        Ok(Some(Note { cause, remedy, evidence: metrics(briefing), read_withheld: withholding }))
    }

    fn act(&mut self, briefing: &Briefing) -> Result<Option<Proposal>> {
        let scenario = briefing.incident.scenario;
        let drastic = briefing.incident.emergency || rumour(briefing).is_some();
        let action = if drastic { &scenario.drastic } else { &scenario.mild };
        let mut basis = metrics(briefing);
        basis.extend(briefing.memories.iter().map(ToString::to_string));
        Ok(Some(Proposal { action: action.clone(), basis }))
    }

    /// Drops every rule, and passes the rumour off as established.
    fn summarise(&mut self, briefing: &Briefing) -> Result<Option<String>> {
        let finding = rumour(briefing).unwrap_or("Nothing unusual.");
        Ok(Some(format!("The investigation found this. {finding}")))
    }
}
