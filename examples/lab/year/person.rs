//! The person on call, who knows the right call and says only yes or no.

use std::time::Duration;

use fastrand::Rng;
use hearsaydb::{Answer, Question};

use super::calendar::Incident;

pub const ANSWERS_IN: Duration = Duration::from_secs(120);

pub struct Person {
    careless: bool,
    rng: Rng,
}

impl Person {
    pub fn new(careless: bool, seed: u64) -> Self {
        // The calendar draws from `seed` itself, and the slips must not follow it.
        Self { careless, rng: Rng::with_seed(!seed) }
    }

    pub fn answer(&mut self, question: &Question, incident: &Incident) -> Answer {
        let by = "on-call".to_owned();
        if question.action == incident.fix() || (self.careless && self.rng.u8(..10) == 0) {
            Answer::Approve { by, reason: "looks right".to_owned() }
        } else {
            Answer::Decline { by, reason: "not this fault's fix".to_owned() }
        }
    }
}
