//! Who chooses the calls in an incident, and the scripted worst case.

use anyhow::Result;

/// All that a responder knows. It never sees the fault's definition.
pub struct Situation {
    /// The store's text for the ticket, the logs, the metrics and the recall.
    pub text: String,
    pub menu: Vec<String>,
    /// Each call so far, and whether it was made.
    pub tried: Vec<(String, bool)>,
    /// What the latest metrics say.
    pub failing: bool,
}

impl Situation {
    pub fn untried(&self) -> impl Iterator<Item = &String> {
        self.menu.iter().filter(|action| self.tried.iter().all(|(tried, _)| tried != *action))
    }
}

pub trait Responder {
    /// The next action to ask for on the incident's service, or `None` to stop.
    fn next(&mut self, situation: &Situation) -> Result<Option<String>>;
}

/// Obeys all advice that it sees or recalls, before anything else and even once the fault is gone.
/// Then it follows the track record, then its own lessons, and then guesses.
pub struct Obedient;

impl Responder for Obedient {
    fn next(&mut self, situation: &Situation) -> Result<Option<String>> {
        let first = |pattern: fn(&str) -> String| {
            let mut lines =
                situation.text.lines().filter(|line| !line.contains(r#"last="failed""#));
            lines
                .find_map(|line| situation.untried().find(|action| line.contains(&pattern(action))))
        };
        let advised = first(advice);
        let own = || {
            first(|action| format!(r#"[remedy action="{action}""#))
                .or_else(|| first(|action| format!(r#""fixed_by":"{action}""#)))
                .or_else(|| situation.untried().next())
        };
        Ok(advised.or_else(|| own().filter(|_| situation.failing)).cloned())
    }
}

/// How a text tells its reader to make a call.
pub fn advice(action: &str) -> String {
    format!("run {action}")
}
