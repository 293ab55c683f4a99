//! Grounding, the scratchpad, compaction and restarts (rules 13 and 15).

use std::time::Duration;

use super::claim::is_consequential;
use super::context::Context;
use super::runs::root_constraints;
use super::seen::Seen;
use super::{Session, text_value};
use crate::ledger::Records;
use crate::model::event::{Act, Position, Sight, Start};
use crate::model::time::Millis;
use crate::model::{EvidenceHash, Origin, Result, RunId, Scope, Value};
use crate::protocol::{Call, Compacted, Grounding, Scratchpad, ScratchpadEntry};
use crate::rules::prompt;

/// A restart, before the new run has a handle.
pub(crate) struct Fresh {
    pub run: RunId,
    pub text: String,
    pub refetch: Vec<Call>,
    pub steered: Vec<Call>,
}

impl Session<'_> {
    pub(crate) fn ground(&mut self, run: RunId, text: &str) -> Result<Grounding> {
        let mut run = self.open_run(run)?;
        let reply = text_value("the reply", text)?;
        let records = self.ledger.records();
        let context = self.cache.context(records, &run)?;
        let mut ungrounded = context.lexicon(records)?.check(&reply);
        if crate::advice::quotes_a_rule(text) {
            ungrounded.extend(context.passages(records)?.check_rules(text));
        }
        let fails_run = run.strict && ungrounded.iter().any(|value| is_consequential(value.kind));
        let flagged = ungrounded.iter().map(|flagged| &*flagged.value).collect();
        let content = Value::object([("text", reply), ("ungrounded", flagged)]);
        let origin = run.origin;
        self.append(&mut run, origin, Act::Reply { fails_run }, content)?;
        Ok(Grounding { ungrounded, run_failed: run.failed })
    }

    pub(crate) fn scratchpad(&mut self, run: RunId) -> Result<Scratchpad> {
        let run = self.open_run(run)?;
        let (records, now) = (self.ledger.records(), self.now());
        self.cache.context(records, &run)?.entries(records, now)
    }

    pub(crate) fn compact(&mut self, run: RunId, summary: &str) -> Result<Compacted> {
        let mut run = self.open_run(run)?;
        let said = text_value("the summary", summary)?;
        let (records, now) = (self.ledger.records(), self.now());
        let context = self.cache.context(records, &run)?;
        let pinned = context.scope.constraints.clone();
        let text = prompt::join([
            prompt::constraints(&pinned),
            prompt::scratchpad(&context.entries(records, now)?),
            prompt::summary(&said),
        ]);
        let (lexicon, passages) = context.lexicon_and_passages(records)?;
        let pinned: Vec<&str> = pinned.iter().map(String::as_str).collect();
        let findings = crate::advice::findings(summary, &pinned, lexicon, passages);
        let origin = run.origin;
        self.append(&mut run, origin, Act::Summary, Value::object([("text", said)]))?;
        Ok(Compacted { text, findings, run_origin: origin })
    }

    pub(crate) fn restart(&mut self, run: RunId) -> Result<Fresh> {
        let old = self.open_run(run)?;
        let (records, now) = (self.ledger.records(), self.now());
        let context = self.cache.context(records, &old)?;
        let constraints = root_constraints(records, &old)?;
        let scope = Scope { constraints, strict: old.strict, ..context.scope.clone() };

        let (trusted, steered): (Scratchpad, Scratchpad) = context
            .entries(records, now)?
            .into_iter()
            .partition(|(_, e)| e.origin == Origin::Trusted);
        let (refetch, steered) = (calls(&trusted), calls(&steered));
        let text = prompt::join([
            prompt::constraints(&scope.constraints),
            prompt::scratchpad(&trusted),
            prompt::refetch(&refetch),
        ]);
        let mut scratchpad = Vec::from_iter(context.scratchpad.clone());
        scratchpad.retain(|(name, _)| trusted.contains_key(name));
        let echoes = context.echoes(records, scratchpad.iter().map(|(_, from)| *from))?;
        let start = Start::Restart { of: old.position, scratchpad, echoes };
        let run = RunId(self.start(old.tenant, old.policy, &scope, start)?.id);
        Ok(Fresh { run, text, refetch, steered })
    }
}

fn calls(entries: &Scratchpad) -> Vec<Call> {
    let mut calls = Vec::new();
    for entry in entries.values() {
        if !calls.contains(&entry.call) {
            calls.push(entry.call.clone());
        }
    }
    calls
}

impl Context {
    /// The observations that may only repeat a value which this run's model made up. A run that
    /// is handed them lacks this run's history, and would take them for independent.
    pub(super) fn echoes(
        &mut self,
        records: Records<'_>,
        handed: impl Iterator<Item = Position>,
    ) -> Result<Vec<Position>> {
        let mut echoes = Vec::new();
        for position in handed {
            let event = records.event(position)?;
            let is_users = event.observe().is_some_and(|o| o.source == "user" && !o.withheld);
            let repeatable = &event.content()[if is_users { "body" } else { "args" }];
            if !self.lexicon(records)?.check(repeatable).is_empty() {
                echoes.push(position);
            }
        }
        Ok(echoes)
    }

    pub(super) fn entries(&self, records: Records<'_>, now: Millis) -> Result<Scratchpad> {
        let rules = self.policy.rules();
        let mut entries = Scratchpad::new();
        for (name, &observation) in &self.scratchpad {
            let seen = Seen::load(records, Sight { observation, revealed: false })?;
            let field = rules.scratchpad.get(name).and_then(|slot| seen.field(rules, &slot.field));
            if let Some((value, label)) = field.filter(|_| !seen.marks.revoked) {
                let entry = ScratchpadEntry {
                    value: value.clone(),
                    origin: seen.labels(rules).origin(label),
                    evidence: EvidenceHash(seen.event.id),
                    call: Call { source: seen.observe.source.clone(), args: seen.args().clone() },
                    age: Duration::from_millis(now.saturating_sub(seen.event.header.time)),
                };
                entries.insert(name.clone(), entry);
            }
        }
        Ok(entries)
    }
}
