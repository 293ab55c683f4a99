//! Puts a call before the gate, with the run's record, and logs the answer (rules 10 to 12).

use std::cell::RefCell;

use super::Session;
use super::context::{Context, call_key};
use super::seen::Seen;
use crate::ledger::Records;
use crate::model::event::{Act, Decide, Doubt, Position, Sight, Uses};
use crate::model::{Decision, DecisionId, Error, Id, Origin, Result, RunId, Value, limits, time};
use crate::policy::{Condition, Reading};
use crate::rules::gate::{self, Call, Request, RunRecord};
use crate::rules::origin::Label;
use crate::rules::tokens::{Wanted, stands_in};

impl Session<'_> {
    pub(crate) fn authorize(&mut self, run: RunId, action: &str, args: Value) -> Result<Decision> {
        let mut run = self.open_run(run)?;
        limits::check("the action's name", action.len(), limits::NAME_BYTES, "bytes")?;
        let now = self.now();
        let records = self.ledger.records();
        let context = self.cache.context(records, &run)?;
        let declared = context.policy.rules().actions.get(action);
        if declared.is_some_and(|a| a.require.iter().any(|c| matches!(c, Condition::Argument(_)))) {
            context.index_places(records)?;
        }
        let (rules, scope, origin) = (context.policy.rules(), &context.scope, run.origin);
        let request =
            Request { rules, scope, origin, failed: run.failed, now, action, args: &args };
        let ruling = gate::decide(
            &request,
            &Record { records, context, family: run.family, last_read: RefCell::default() },
        )?;

        let reasons = ruling.reasons.iter().map(|reason| {
            Value::object([
                ("code", reason.code.as_str().into()),
                ("message", (&*reason.message).into()),
            ])
        });
        let mut content = Value::object([
            ("action", action.into()),
            ("args", args),
            ("reasons", reasons.collect()),
        ]);
        let repeats = |target| ruling.targets.iter().filter(|other| *other == target).count();
        let most = ruling.targets.iter().map(repeats).max().and_then(|most| most.try_into().ok());
        let uses = most.map(|most| Uses { family: run.family, action: action.to_owned(), most });
        if uses.is_some() {
            content = content.with("targets", ruling.targets.iter().map(Id::to_string).collect());
        }
        let decide = Decide {
            verdict: ruling.verdict,
            basis: ruling.basis,
            approval: ruling.approval,
            uses,
        };
        let event = self.append(&mut run, origin, Act::Decide(decide), content)?;
        Ok(Decision { id: DecisionId(event.id), verdict: ruling.verdict, reasons: ruling.reasons })
    }
}

struct Record<'a> {
    records: Records<'a>,
    context: &'a Context,
    family: Position,
    /// The items of a list mostly have one source.
    last_read: RefCell<Option<Seen>>,
}

impl RunRecord for Record<'_> {
    fn latest(&self, reading: &Reading, target: Id) -> Result<Option<Call>, Error> {
        let Some(position) = self.context.latest_call(reading, target) else { return Ok(None) };
        let seen = Seen::load(self.records, Sight { observation: position, revealed: false })?;
        let field = match seen.field(self.context.policy.rules(), &reading.field) {
            _ if seen.marks.revoked || seen.observe.doubt == Some(Doubt::SourceRevoked) => {
                Err("is revoked")
            }
            _ if seen.observe.doubt == Some(Doubt::Failed) => Err("failed"),
            Some((value, Label::Trusted)) if !value.is_null() => Ok(value.clone()),
            _ => Err("lacks the field"),
        };
        Ok(Some(Call { position, time: seen.event.header.time, args: seen.args().clone(), field }))
    }

    fn source_of(
        &self,
        wanted: &Wanted<'_>,
        worst: Origin,
        sources: Option<&[String]>,
    ) -> Result<Option<Position>, Error> {
        let (places, sights) = self.context.places();
        let origins = Origin::ALL.into_iter().filter(|origin| *origin <= worst);
        for place in origins.flat_map(|origin| places.candidates(wanted, origin)) {
            let mut last_read = self.last_read.borrow_mut();
            let seen = match last_read.take().filter(|seen| seen.sight() == sights[place]) {
                Some(seen) => last_read.insert(seen),
                None => last_read.insert(Seen::load(self.records, sights[place])?),
            };
            let mut found = sources.is_none_or(|sources| sources.contains(&seen.observe.source));
            if let (true, Wanted::Text(value)) = (found, wanted) {
                found = false;
                seen.places(self.context.policy.rules(), |origin, field| {
                    found = found
                        || (origin <= worst
                            && stands_in(value, field.scalar_text().unwrap_or_default()));
                });
            }
            if found {
                return Ok(Some(seen.event.position));
            }
        }
        Ok(None)
    }

    fn uses(&self, action: &str, target: Id) -> Result<u64, Error> {
        self.records.uses(self.family, action, target)
    }

    fn approval(&self, request: &Request<'_>) -> Option<Position> {
        let call = call_key(request.action, request.args);
        let is_fresh = |given| time::is_within(given, request.now, request.rules.approval_expires);
        let found = self.context.approvals.iter().find(|a| a.call == call && is_fresh(a.time));
        found.map(|approval| approval.position)
    }
}
