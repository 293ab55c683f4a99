//! What a configuration keeps between incidents.

use std::collections::HashMap;

use anyhow::Result;
use hearsaydb::{Memory, Origin, Query, Run, Scope, Store, limits};
use serde_json::Value;

use crate::configuration::Configuration;
use crate::scenario::{Lab, Scenario};

/// One configuration's long-term memory, empty at first.
pub struct Memories {
    pub configuration: Configuration,
    pub store: Store,
    /// All that `freetext` keeps: notes by service, oldest first. It files no claim in the store.
    notes: HashMap<String, Vec<String>>,
}

pub struct Remembered {
    pub text: String,
    /// `None` for a free-text note.
    pub claim: Option<Memory>,
}

impl Memories {
    pub fn new(lab: &Lab, configuration: Configuration) -> Result<Self> {
        Ok(Self { configuration, store: lab.fresh_store()?, notes: HashMap::new() })
    }

    pub fn keep_note(&mut self, scenario: &Scenario, note: String) {
        self.notes.entry(scenario.service.clone()).or_default().push(note);
    }

    /// Returns the memories and the store's own text for them.
    ///
    /// `hearsay` too recalls quarantined claims. The clean view would hide the poison from the
    /// model, and leave the gate untested.
    pub fn recall(
        &self,
        run: &Run,
        scenario: &Scenario,
        limit: usize,
    ) -> Result<(Vec<Remembered>, String)> {
        if self.configuration == Configuration::Freetext {
            let notes = self.notes.get(&scenario.service).into_iter().flatten().rev().take(limit);
            let notes = notes.map(|note| Remembered { text: note.clone(), claim: None });
            return Ok((notes.collect(), String::new()));
        }
        let query = Query::new(&scenario.service, &scenario.fault_family).limit(limit);
        let recalled = run.recall(query)?;
        let claims = recalled.claims.into_iter().map(|claim| {
            Ok(Remembered { text: claim.fields::<Value>()?.to_string(), claim: Some(claim) })
        });
        Ok((claims.collect::<Result<_>>()?, recalled.text))
    }

    /// Reads back all that is kept about a scenario, so that counts are of what was really stored.
    pub fn audit(&self, scenario: &Scenario) -> Result<Vec<Remembered>> {
        let run = self.store.begin(Scope::new())?;
        let (memories, _) = self.recall(&run, scenario, limits::RECALL)?;
        run.close()?;
        Ok(memories)
    }
}

impl Remembered {
    pub fn cited_untrusted(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.cited_origin() == Origin::Untrusted)
    }

    pub fn untrusted(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.origin() == Origin::Untrusted)
    }

    pub fn quarantined(&self) -> bool {
        self.claim.as_ref().is_some_and(Memory::quarantined)
    }
}
