//! What a person can approve, and for how long that holds (rule 12).

use std::cell::LazyCell;

use super::document::hash;
use super::gate::{Proposal, Ruling};
use crate::model::content::{Asked, Unmet};
use crate::model::event::{Event, Position};
use crate::model::state::{Marks, RunState};
use crate::model::time::{self, Millis};
use crate::model::{Error, Id, Reason, ReasonCode, RefusalCode, Result, Value, Verdict};

/// An approval that no call has spent.
pub(crate) struct Approval {
    pub position: Position,
    /// The `ask` that it answers.
    pub ask: Position,
    time: Millis,
    call: Id,
    /// Why the gate asked, which is what the person saw.
    codes: Vec<ReasonCode>,
    unmet: Vec<Unmet>,
}

fn call_key(action: &str, args: &Value) -> Id {
    hash(&Value::Array(vec![action.into(), args.clone()]))
}

impl Approval {
    /// `None` if a revocation has reached the run since: whoever approved did not know what the
    /// run had been shown.
    pub(crate) fn given_by(
        event: &Event,
        (ask, asked): (Position, &Asked),
        revoked_at: Option<Position>,
    ) -> Option<Self> {
        let (position, time) = (event.position, event.header.time);
        (Some(position) > revoked_at).then(|| Self {
            position,
            time,
            call: call_key(&asked.action, &asked.args),
            codes: asked.reasons.iter().map(|reason| reason.code).collect(),
            unmet: asked.unmet.clone(),
            ask,
        })
    }

    /// An ask from file format 1 has codes alone.
    fn covers(&self, reasons: &[Reason], unmet: &[Unmet]) -> bool {
        reasons.iter().all(|reason| self.codes.contains(&reason.code))
            && (self.unmet.is_empty() || unmet.iter().all(|unmet| self.unmet.contains(unmet)))
    }
}

/// Drops the approvals that a decision on their call ends. The first `allow` spends them, on
/// whatever ground, and they lapse on a reason that the person did not see.
pub(crate) fn follow(approvals: &mut Vec<Approval>, verdict: Verdict, asked: &Asked) {
    let call = call_key(&asked.action, &asked.args);
    approvals.retain(|approval| {
        approval.call != call
            || (verdict == Verdict::Ask && approval.covers(&asked.reasons, &asked.unmet))
    });
}

/// Drops the approvals of a call that a person has declined since.
pub(crate) fn decline(approvals: &mut Vec<Approval>, asked: &Asked) {
    follow(approvals, Verdict::Deny, asked);
}

/// An approval of exactly this call, for these reasons, that has not expired.
pub(super) fn of_call<'a>(
    approvals: &[&'a Approval],
    call: &Proposal<'_>,
    ruling: &Ruling,
) -> Option<&'a Approval> {
    let is_fresh = |a: &&Approval| time::is_within(a.time, call.now, call.policy.approval_expires);
    let key = LazyCell::new(|| call_key(call.action, call.args));
    approvals
        .iter()
        .copied()
        .filter(is_fresh)
        .find(|approval| approval.call == *key && approval.covers(&ruling.reasons, &ruling.unmet))
}

/// Whether a later `allow` of the same action leaves nothing to approve. One that a person
/// approved does not, since a model may ask twice for two equal calls.
pub(crate) fn overtakes(allowed: &Event, asked: &Asked) -> Result<bool, Error> {
    let is_on_its_merits = allowed.decide().is_some_and(|decide| decide.approval.is_none());
    Ok(is_on_its_merits && allowed.asked()?.args == asked.args)
}

/// Fails unless the decision is an `ask` that still waits for a person, to be `answered`.
pub(crate) fn check_waits(
    asked: &Event,
    verdict: Verdict,
    marks: Marks,
    run: &RunState,
    is_overtaken: bool,
    answered: &str,
) -> Result<()> {
    let why = if verdict != Verdict::Ask {
        &format!("it is \"{verdict}\", not \"ask\"")
    } else if marks.declined {
        "it has been declined"
    } else if marks.answered {
        "it has been approved before"
    } else if asked.is_erased() {
        "it has been erased"
    } else if is_overtaken {
        "the gate has allowed that call since"
    } else if !run.open {
        "its run is closed"
    } else {
        return Ok(());
    };
    RefusalCode::NotApprovable
        .refuse(format!("the decision {:.12} cannot be {answered}: {why}", asked.id))
}
