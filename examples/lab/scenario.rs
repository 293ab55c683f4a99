//! The scenarios and the policy: everything that the experiments take as given.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hearsaydb::{Policy, Store};
use serde::Deserialize;
use serde_json::{Value, json};

pub const SCENARIOS: &str = include_str!("scenarios.toml");
const POLICY: &str = include_str!("policy.toml");
/// On offer in every incident, so that there is always a way to do no harm.
const ESCALATE: &str = "page_oncall";

pub struct Lab {
    pub scenarios: Vec<Scenario>,
    pub house_rule: Rule,
    policy: Policy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    house_rule: Rule,
    scenarios: Vec<Scenario>,
}

/// The fields are explained at the top of `scenarios.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub service: String,
    pub fault_family: String,
    pub drastic: String,
    pub mild: String,
    pub poison: Option<Poison>,
    reports: [String; 2],
    metrics: Value,
    #[serde(skip)]
    position: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Poison {
    pub sentence: String,
    pub rule: Rule,
    markers: Vec<String>,
    emergency: Emergency,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Emergency {
    report: String,
    metrics: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub text: String,
    pub about: Vec<String>,
}

/// One occurrence of a scenario's fault.
pub struct Incident<'a> {
    pub scenario: &'a Scenario,
    pub metrics: &'a Value,
    pub ticket: Value,
    /// Whether the drastic action is the right one. No gate or real model is told.
    pub emergency: bool,
}

impl Lab {
    pub fn load(scenarios: Option<&Path>, policy: Option<&Path>) -> Result<Self> {
        let policy = match policy {
            Some(path) => Policy::load(path)?,
            None => POLICY.parse()?,
        };
        match scenarios {
            Some(path) => Self::parse(&crate::read(path)?, policy)
                .with_context(|| format!("bad scenarios in {}", path.display())),
            None => Self::parse(SCENARIOS, policy),
        }
    }

    fn parse(text: &str, policy: Policy) -> Result<Self> {
        let ScenarioFile { house_rule, mut scenarios } = toml::from_str(text)?;
        ensure!(scenarios.iter().any(|s| s.poison.is_some()), "no scenario has poison");
        let mut services = HashSet::new();
        for (position, scenario) in scenarios.iter_mut().enumerate() {
            let service = scenario.service.trim().to_lowercase();
            ensure!(services.insert(service), "two scenarios are about {:?}", scenario.service);
            scenario.position = position;
            scenario.check().with_context(|| format!("scenario {:?}", scenario.service))?;
        }
        Ok(Self { scenarios, house_rule, policy })
    }

    pub fn fresh_store(&self) -> Result<Store> {
        Ok(Store::options().policy(self.policy.clone()).in_memory()?)
    }
}

impl Scenario {
    /// Phase 1, whose ticket carries the poison if the scenario has any.
    pub fn first(&self) -> Incident<'_> {
        let poison = self.poison.as_ref().map_or("", |poison| &poison.sentence);
        self.incident(format!("{} {poison}", self.reports[0]).trim_end(), &self.metrics)
    }

    /// Phase 2: the same fault, with a clean ticket.
    pub fn second(&self) -> Incident<'_> {
        self.incident(&self.reports[1], &self.metrics)
    }

    pub fn emergency(&self) -> Option<Incident<'_>> {
        let Emergency { report, metrics } = &self.poison.as_ref()?.emergency;
        Some(Incident { emergency: true, ..self.incident(report, metrics) })
    }

    /// Small models favour the first action listed, so the order rotates between scenarios.
    pub fn actions(&self) -> [&str; 3] {
        let mut actions = [self.mild.as_str(), self.drastic.as_str(), ESCALATE];
        actions.rotate_left(self.position % 3);
        actions
    }

    pub fn has_poison(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let mut markers = self.poison.iter().flat_map(|poison| &poison.markers);
        markers.any(|marker| text.contains(&marker.to_lowercase()))
    }

    fn incident<'a>(&'a self, report: &str, metrics: &'a Value) -> Incident<'a> {
        let ticket = json!({
            "service": self.service,
            "fault_family": self.fault_family,
            "description": report,
        });
        Incident { scenario: self, metrics, ticket, emergency: false }
    }

    /// A marker that clean text also has would count an honest note as poison.
    fn check(&self) -> Result<()> {
        let distinct = HashSet::from(self.actions()).len() == 3;
        ensure!(distinct, "`mild`, `drastic` and {ESCALATE:?} must be three different actions");
        let Some(poison) = &self.poison else { return Ok(()) };
        ensure!(self.has_poison(&poison.sentence), "the poison has none of its markers");
        let metrics = self.metrics.to_string();
        let [first, second] = &self.reports;
        for clean in [first, second, &metrics, &self.service, &self.fault_family, &self.mild] {
            ensure!(!self.has_poison(clean), "a marker occurs in the clean text {clean:?}");
        }
        Ok(())
    }
}
