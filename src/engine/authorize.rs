//! Loads what the gate needs of a run's record, and logs its answer (rules 10 to 12).

use super::Executor;
use super::context::Context;
use crate::ledger::Records;
use crate::model::content::Asked;
use crate::model::event::{Act, Decide, Position, Uses};
use crate::model::{Decision, DecisionId, Error, Origin, Result, RunId, Value, limits};
use crate::policy::Argument;
use crate::rules::gate::sources::{self, Demand, Sourcing};
use crate::rules::gate::uses::Tally;
use crate::rules::gate::{self, Facts, Proposal, Ruling, readings};
use crate::rules::seen::Seen;

impl Executor<'_> {
    pub(crate) fn authorize(&mut self, run: RunId, action: &str, args: Value) -> Result<Decision> {
        let mut run = self.open_run(run)?;
        limits::check("the action's name", action.len(), limits::NAME_BYTES, "bytes")?;
        let (records, now) = (self.ledger.records(), self.now());
        let context = self.cache.context(records, &run)?;
        let declared = context.policy.declared().actions.get(action);
        let is_limited = declared.is_some_and(|action| action.max_uses.is_some());
        if declared.is_some_and(|action| action.arguments().next().is_some()) {
            context.index_places(records)?;
        }
        if is_limited {
            context.count_uses(records, run.family, action)?;
        }
        let (policy, scope) = (context.policy.declared(), &context.scope);
        let call = Proposal { policy, scope, run: &run, now, action, args: &args };
        let Ruling { verdict, reasons, basis, approval, targets } =
            gate::decide(&call, &context.facts(records, &call)?);

        let repeats = |target| targets.iter().filter(|other| *other == target).count();
        let most = targets.iter().map(repeats).max().and_then(|most| most.try_into().ok());
        let uses = most.map(|most| Uses { family: run.family, action: action.to_owned(), most });
        let asked =
            Asked { action: action.into(), args, reasons: reasons.clone(), targets: Vec::new() };
        let (origin, act) = (run.origin, Act::Decide(Decide { verdict, basis, approval, uses }));
        let event = self.append(&mut run, origin, act, asked)?;
        Ok(Decision { id: DecisionId(event.id), verdict, reasons })
    }
}

impl Context {
    /// Targets are worked out from each call's arguments and never stored, so that a better
    /// reading of their spellings applies to earlier calls too, and resets no count.
    fn count_uses(
        &mut self,
        records: Records<'_>,
        family: Position,
        name: &str,
    ) -> Result<(), Error> {
        let Some(action) = self.policy.declared().actions.get(name) else { return Ok(()) };
        let (tally, erased) =
            (self.uses.entry(name.into()).or_default(), records.erased_uses(family, name)?);
        if tally.erased != erased {
            *tally = Tally::new(erased);
        }
        for position in records.uses(family, name, tally.last)? {
            tally.add(position, action, &records.event(position)?.asked()?.args);
        }
        Ok(())
    }

    fn facts<'a>(&'a self, records: Records<'_>, call: &Proposal<'a>) -> Result<Facts<'a>, Error> {
        let mut facts = Facts { approvals: &self.approvals, ..Facts::default() };
        let Some(action) = call.policy.actions.get(call.action) else { return Ok(facts) };
        facts.uses = self.uses.get(call.action);
        for reading in action.readings() {
            let target = readings::target_of_action(reading, call.args);
            if let Some(latest) = target.and_then(|target| self.latest_call(reading, target)) {
                facts.latest.insert(reading.place, records.observation(latest)?);
            }
        }
        for argument in action.arguments() {
            if let Some(demands) = sources::demands(argument, call.args) {
                facts.sources.insert(argument.place, self.sourcing(records, argument, demands)?);
            }
        }
        Ok(facts)
    }

    fn sourcing<'v>(
        &self,
        records: Records<'_>,
        argument: &Argument,
        demands: Vec<Demand<'v>>,
    ) -> Result<Sourcing<'v>, Error> {
        // The items of a list mostly have one source, so the last one read is kept.
        let (mut found, mut last_read) = (Vec::new(), None);
        for demand in demands {
            match self.source_of(records, argument, &demand, &mut last_read)? {
                Some(source) => found.push(source),
                None => return Ok(Sourcing { found, lacking: Some(demand) }),
            }
        }
        Ok(Sourcing { found, lacking: None })
    }

    fn source_of(
        &self,
        records: Records<'_>,
        argument: &Argument,
        demand: &Demand<'_>,
        last_read: &mut Option<Seen>,
    ) -> Result<Option<Position>, Error> {
        let Demand { wanted: Some(wanted), worst } = demand else { return Ok(None) };
        let (places, sights) = self.places();
        let origins = Origin::ALL.into_iter().filter(|origin| origin <= worst);
        for place in origins.flat_map(|origin| places.candidates(wanted, origin)) {
            let seen = match last_read.take().filter(|seen| seen.sight() == sights[place]) {
                Some(seen) => last_read.insert(seen),
                None => last_read.insert(records.seen(sights[place])?),
            };
            if sources::gives(seen, wanted, *worst, argument, self.policy.declared()) {
                return Ok(Some(seen.event.position));
            }
        }
        Ok(None)
    }
}
