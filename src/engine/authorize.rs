//! Puts a call before the gate, and logs its answer (rules 10 to 12).

use super::{Deed, Executor};
use crate::model::content::Asked;
use crate::model::event::{Act, Decide, Uses};
use crate::model::note::Note;
use crate::model::{Decision, DecisionId, Id, Result, RunId, Value, Verdict, limits, time};
use crate::policy::Action;
use crate::rules::attempts;
use crate::rules::gate::{self, Proposal, Ruling};

impl Executor<'_> {
    pub(crate) fn authorize(&mut self, run: RunId, action: &str, args: Value) -> Result<Decision> {
        let mut run = self.open_run(run)?;
        limits::check("the action's name", action.len(), limits::NAME_BYTES, "bytes")?;
        let (records, now) = (self.ledger.records(), self.now());
        let context = self.cache.context(records, &run)?;
        context.prepare(records, &run, action)?;
        let (policy, scope) = (context.policy.declared(), &context.scope);
        let call = Proposal { policy, scope, run: &run, now, action, args: &args };
        let declared = policy.actions.get(action);
        let worked = declared.and_then(|action| action.worked.as_ref());
        let key = worked.map(|_| context.key_of(records, &call)).transpose()?.flatten();
        let facts = context.facts(records, &call, key.as_ref())?;

        let ruling = gate::decide(&call, &facts);

        let is_allowed = ruling.verdict == Verdict::Allow;
        let mut asked = Asked { action: action.into(), key, ..Asked::default() };
        let mut notes = Vec::new();
        if let Some(worked) = worked {
            asked.incidental.extend(asked.key.iter().flat_map(|_| worked.incidental.clone()));
            if is_allowed {
                asked.target = Some(attempts::target(policy, worked.reading.same.values(), &args));
                notes = context.note_call(records, &call, worked, &asked, (&facts, &ruling))?;
            }
        } else if let Some(paths) = declared.and_then(|action| action.disturbs.as_ref())
            && is_allowed
        {
            // With no target, it counts against every one.
            let is_named =
                paths.iter().all(|path| path.get(&args).and_then(Value::scalar_text).is_some());
            asked.target = is_named.then(|| attempts::target(policy, paths, &args));
            notes.push(Note::Call { tenant: run.tenant.clone() });
        }
        let Ruling { verdict, reasons, unmet, basis, grounds, approval, targets } = ruling;
        asked.unmet.extend(unmet.into_iter().filter(|_| verdict == Verdict::Ask));
        let (allowed, most) = (declared.filter(|_| is_allowed), most_on_one(&targets));
        let uses = allowed.filter(|action| action.is_indexed()).map(|_| Uses {
            family: run.family,
            action: action.into(),
            most,
        });
        notes.extend(allowed.and_then(|action: &Action| action.rate).map(|rate| Note::Counted {
            tenant: run.tenant.clone(),
            action: action.into(),
            most,
            until: now.saturating_add(time::millis(rate.per)),
        }));
        notes.extend((!grounds.is_empty()).then_some(Note::Grounds(grounds)));

        let deed = Deed::from(Act::Decide(Decide { verdict, basis, approval, uses })).noting(notes);
        let (origin, asked) = (run.origin, Asked { args, reasons: reasons.clone(), ..asked });
        let event = self.append(&mut run, origin, deed, asked)?;
        Ok(Decision { id: DecisionId(event.id), verdict, reasons })
    }
}

fn most_on_one(targets: &[Id]) -> u16 {
    let repeats = |target| targets.iter().filter(|other| *other == target).count();
    targets.iter().map(repeats).max().unwrap_or(1).try_into().unwrap_or(u16::MAX)
}
