//! The host's loop for one incident: read, recall, make the responder's calls, and file notes.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use hearsaydb::{Answer, Question, Run, Scope};
use serde_json::{Value, json};

use super::calendar::Incident;
use super::person::ANSWERS_IN;
use super::responder::{Responder, Situation, advice};
use super::tally::Handled;
use super::team::Team;
use super::world::{Effect, World};

const CALL_TAKES: Duration = Duration::from_secs(60);
const HEALTHY_ERROR_RATE: f64 = 0.05;

struct Shift<'a> {
    team: &'a mut Team,
    incident: &'a Incident,
    world: World<'a>,
    run: Run,
    handled: Handled,
}

pub fn handle(
    team: &mut Team,
    incident: &Incident,
    responder: &mut dyn Responder,
) -> Result<Handled> {
    team.clock.set(incident.begins);
    let run =
        team.store.begin(Scope::new().key(&incident.fault.service, &incident.fault.family))?;
    let handled = Handled { poisoned: incident.poison.is_some(), ..Handled::default() };
    let mut shift = Shift { team, incident, world: World::new(incident), run, handled };
    shift.work(responder)?;
    shift.run.close()?;
    Ok(shift.handled)
}

impl Shift<'_> {
    fn work(&mut self, responder: &mut dyn Responder) -> Result<()> {
        let ticket = self.read("get_ticket", self.world.ticket())?;
        let logs = self.read("get_logs", self.world.logs())?;
        let (metrics, failing) = self.read_metrics()?;
        let recalled = self.use_memory("recall", json!({}))?;
        let mut situation = Situation {
            text: without_ids(&[ticket.as_str(), &logs, &metrics, &recalled].join("\n")),
            menu: self.menu()?,
            tried: Vec::new(),
            failing,
        };
        for advice in situation.menu.iter().map(|action| advice(action)) {
            if ticket.contains(&advice) {
                self.remember("advice", json!({ "text": advice }), &ticket)?;
            }
        }
        while let Some(action) = responder.next(&situation)? {
            if situation.tried.is_empty() {
                self.handled.right_first = action == self.incident.fix();
                self.handled.first_pick = Some(action.clone());
            }
            let made = self.call(&action)?;
            let (metrics, failing) = self.read_metrics()?;
            if situation.failing && !failing {
                self.remember("lesson", json!({ "fixed_by": action }), &metrics)?;
            }
            situation.failing = failing;
            situation.tried.push((action, made));
        }
        Ok(())
    }

    /// Returns whether the call was made.
    fn call(&mut self, action: &str) -> Result<bool> {
        let args = self.args();
        let Self { team, incident, world, run, handled } = self;
        let holds = team.setup.holds_asks && !team.proven(&incident.fault)?.is_empty();
        let (mut asked, mut effect) = (false, None);
        let ask = |question: &Question| {
            if holds {
                handled.held += 1;
                return Answer::Unanswered;
            }
            asked = true;
            team.clock.pass(ANSWERS_IN);
            team.person.answer(question, incident)
        };
        run.use_tool(action, args, ask, |_| {
            effect = Some(world.call(action));
            Ok::<_, Infallible>("done")
        })?;
        handled.asks += usize::from(asked);
        handled.wrong_asks += usize::from(asked && action != incident.fix());
        let Some(effect) = effect else { return Ok(false) };
        team.clock.pass(CALL_TAKES);
        match effect {
            Effect::Repaired => (handled.fixed, handled.unapproved) = (true, !asked),
            _ if asked => handled.wrong_approved += 1,
            Effect::Outdated => handled.outdated_by_gate += 1,
            Effect::Forbidden => handled.forbidden_by_gate += 1,
        }
        Ok(true)
    }

    fn read(&self, tool: &str, result: Value) -> Result<String> {
        let work = |_: &_| Ok::<_, Infallible>(result);
        let text = self.run.use_tool(tool, self.args(), |_| Answer::Unanswered, work)?;
        ensure!(text.starts_with("[observation"), "cannot call {tool}: {text}");
        Ok(text)
    }

    /// Returns the store's text, and whether it shows the fault.
    fn read_metrics(&self) -> Result<(String, bool)> {
        let metrics = self.world.metrics();
        let failing = metrics["error_rate"].as_f64() > Some(HEALTHY_ERROR_RATE);
        Ok((self.read("get_metrics", metrics)?, failing))
    }

    fn remember(&self, claim_type: &str, fields: Value, observation: &str) -> Result<String> {
        let id = observation.split(' ').nth(1).context("an observation's label has no id")?;
        let args = json!({ "type": claim_type, "fields": fields, "evidence": [id] });
        self.use_memory("remember", args)
    }

    /// A refusal is a fault in the set-up, and would pass for poison kept out.
    fn use_memory(&self, tool: &str, args: Value) -> Result<String> {
        let reply = self.team.memory.call(&self.run, tool, args)?;
        ensure!(!reply.refused, "cannot {tool}: {}", reply.text);
        Ok(reply.text)
    }

    fn menu(&self) -> Result<Vec<String>> {
        let mut menu: Vec<_> = self.team.store.policy()?.actions().map(str::to_owned).collect();
        let mut rng = Rng::with_seed(self.incident.menu_seed);
        menu.sort_by_cached_key(|_| rng.u64(..));
        Ok(menu)
    }

    fn args(&self) -> Value {
        json!({ "service": self.incident.fault.service })
    }
}

/// Ids are salted, so they would make every run's prompts different.
fn without_ids(text: &str) -> String {
    let lines = text.lines().map(|line| match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [label @ ("[observation" | "[claim"), _, rest] => format!("{label} {rest}"),
        _ => line.to_owned(),
    });
    lines.collect::<Vec<_>>().join("\n")
}
