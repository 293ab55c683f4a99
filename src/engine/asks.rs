//! Loads whether an `ask` still waits for a person (rule 12).

use crate::ledger::Records;
use crate::model::event::Event;
use crate::model::state::RunState;
use crate::model::{Error, Failure, Result, Verdict};
use crate::rules::approvals;

/// Whether the run's family has been allowed the call since, with no person.
pub(super) fn is_overtaken(
    records: Records<'_>,
    run: &RunState,
    ask: &Event,
) -> Result<bool, Error> {
    let asked = ask.asked()?;
    for position in records.uses(run.family, &asked.action, ask.position)? {
        if approvals::overtakes(&*records.event(position)?, &asked)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Fails unless a decision of `run` is an `ask` that can be `answered`.
pub(crate) fn check_waits(
    records: Records<'_>,
    run: &RunState,
    decision: &Event,
    answered: &str,
) -> Result<()> {
    let verdict = decision.decide().map_or(Verdict::Deny, |decide| decide.verdict);
    let (marks, is_overtaken) =
        (records.marks(decision.position)?, is_overtaken(records, run, decision)?);
    approvals::check_waits(decision, verdict, marks, run, is_overtaken, answered)
}

pub(crate) fn waits(records: Records<'_>, run: &RunState, decision: &Event) -> Result<bool, Error> {
    match check_waits(records, run, decision, "answered") {
        Ok(()) => Ok(true),
        Err(Failure::Refused(_)) => Ok(false),
        Err(Failure::Error(error)) => Err(error),
    }
}
