//! A naive model of the rules, and a driver that checks the store against it.
//!
//! The model shares no logic with `src/`. It keeps a list of events, with no index, and reads the
//! whole list to answer each question. `fuzz/` includes this module by path.

mod approvals;
mod choices;
mod claims;
mod gate;
pub mod generate;
mod history;
mod operator;
pub mod ops;
mod readings;
mod runs;
mod sources;
pub mod subject;

use choices::Choices;
use generate::{Generator, SERVICES, TENANTS};
use hearsaydb::Store;
use history::Model;
use ops::{Op, Outcome};
use subject::{Subject, query};

/// A history on which the model and the store have agreed so far.
pub struct Trial {
    /// Every call that was not rolled back, with the store's answer.
    pub calls: Vec<(Op, Outcome)>,
    pub subject: Subject,
    model: Model,
}

/// Plays the history that `bytes` choose, and panics at the first disagreement.
pub fn check(bytes: &[u8]) -> Trial {
    let mut trial = Trial { calls: Vec::new(), subject: Subject::new(), model: Model::default() };
    let mut choose = Choices(bytes);
    while choose.are_left() {
        if choose.one_in(16) {
            trial.transaction(&mut choose);
        } else {
            trial.call(&mut choose);
        }
    }
    trial.compare_state(&trial.subject.store);
    trial.round_trip();
    trial
}

impl Trial {
    fn call(&mut self, choose: &mut Choices<'_>) {
        let op = Generator { model: &self.model, choose, horizon: self.calls.len() }.op();
        let (expected, actual) = (self.model.apply(&op), self.subject.apply(&op));
        self.record(op.clone(), &expected, actual);
        if let Op::Prune { idle_seconds } = op {
            self.model.accept_prune(&self.subject.missing(), idle_seconds);
        }
        if matches!(op, Op::Revoke(_) | Op::RevokeSource(_) | Op::Erase(_) | Op::Prune { .. }) {
            self.compare_state(&self.subject.store);
        }
    }

    fn transaction(&mut self, choose: &mut Choices<'_>) {
        let (horizon, commit) = (self.calls.len(), choose.one_in(2));
        let (mut ops, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..=choose.below(5) {
            let op = Generator { model: &self.model, choose, horizon }.op_for_a_transaction();
            expected.push(self.model.apply(&op));
            ops.push(op);
        }
        let actual = self.subject.transact(&ops, commit);
        for ((op, expected), actual) in ops.into_iter().zip(expected).zip(actual) {
            let accepted = match expected {
                Outcome::Refused(_) => Outcome::Done,
                _ => expected.clone(),
            };
            self.record(op, &expected, actual.unwrap_or(accepted));
        }
        if !commit {
            self.calls.truncate(horizon);
            self.model.events.truncate(horizon);
        }
    }

    fn record(&mut self, op: Op, expected: &Outcome, actual: Outcome) {
        let agree = match (expected, &actual) {
            (Outcome::Refused(possible), Outcome::Refused(given)) => possible.contains(&given[0]),
            _ => *expected == actual,
        };
        assert!(agree, "{op:?}\n store: {actual:?}\n model: {expected:?}");
        self.calls.push((op, actual));
    }

    fn compare_state(&self, store: &Store) {
        let runs = self.model.kept().filter(|(step, event)| event.run == Some(*step));
        for (run, _) in runs {
            let expected = self.model.is_open(run).then(|| self.model.origin(run));
            let actual = store.resume(self.subject.id(run)).and_then(|run| run.origin()).ok();
            assert_eq!(actual, expected, "the origin of run {run}");
        }
        for (tenant, service) in TENANTS.into_iter().flat_map(|t| SERVICES.map(|s| (t, s))) {
            let all = query(service, false, hearsaydb::limits::RECALL);
            let claims = store.operator("tester").lookup(tenant, all).unwrap();
            let actual: Vec<_> = claims.iter().map(|claim| self.subject.labelled(claim)).collect();
            assert_eq!(actual, self.model.lookup(tenant, service), "the claims on {service}");
        }
    }

    fn round_trip(&self) {
        let head = self.subject.operator().verify(None).unwrap().head;
        let (mut export, mut again) = (Vec::new(), Vec::new());
        self.subject.operator().export(&mut export).unwrap();
        let copy = self.subject.options.in_memory().unwrap();
        assert_eq!(copy.operator("tester").import(&export[..]).unwrap(), head);
        copy.operator("tester").export(&mut again).unwrap();
        assert!(export == again, "the copy's export differs");
        self.compare_state(&copy);
    }
}

/// Whatever the panic, the history that led to it is what a reader needs.
impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (step, (op, outcome)) in self.calls.iter().enumerate() {
                eprintln!("{step}: {op:?} -> {outcome:?}");
            }
        }
    }
}
