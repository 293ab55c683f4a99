//! Observing and revealing (rules 1 to 3).

use super::Executor;
use crate::ledger::Records;
use crate::model::content::{Exchange, Version};
use crate::model::event::{Act, Event, Observe};
use crate::model::state::{Marks, RunState};
use crate::model::{
    EvidenceHash, Failure, Handle, Origin, RefusalCode, Result, RunId, Value, text,
};
use crate::protocol::inputs::Show;
use crate::protocol::names::Ref;
use crate::protocol::{Observation, Observed, Revealed};
use crate::rules::observing::{self, read_result, unknown_handle, wrong_decision};
use crate::rules::prompt;
use crate::rules::seen::{self, Seen};

impl Executor<'_> {
    pub(crate) fn observe(&mut self, run: RunId, observation: Observation) -> Result<Observed> {
        let mut run = self.open_run(run)?;
        let Observation { source, body, args, error: failed, show, decision } = observation;
        let withheld = show == Some(Show::Trusted);
        let decision = decision.map(|named| named.id(RefusalCode::WrongDecision)).transpose()?;
        text::check_name("the source", &source)?;
        let (mut body, args) = (body.0?, args.0?);
        let policy = self.policy_of(&run)?;
        let (policy, records) = (policy.declared(), self.ledger.records());

        let decision = decision
            .map(|id| Ok::<_, Failure>(records.find(id)?.ok_or_else(wrong_decision)?))
            .transpose()?;
        let caller = caller_origin(records, &run, decision.as_deref(), &source, &args)?;
        let is_revoked = records.is_source_revoked(&source)?;
        let doubt = read_result(policy.sources.get(&source), failed, is_revoked, &mut body);
        let decision = decision.map(|decision| decision.position);
        let mut observe =
            Observe { source, doubt, withheld, decision, caller, outdates: Vec::new() };

        let labels = seen::labels(policy, &observe);
        let origin = labels.shown_origin(&body, withheld);
        let version = policy
            .document_field(&observe.source)
            .filter(|_| doubt.is_none())
            .and_then(|path| Version::of(&run.tenant, &observe.source, path, labels, &body));
        let mut content = Exchange { args, body, ..Exchange::default() };
        if let Some((version, named_by)) = version {
            observe.outdates = records.outdated_by(version, named_by)?;
            (content.documents, content.document_origin) = (vec![version], Some(named_by));
        }

        let event = self.append(&mut run, origin, Act::Observe(observe), content)?;
        let id = event.id;
        Ok(Observed {
            id: EvidenceHash(id),
            text: Seen::new(event, false, Marks::default())?.text(policy),
            handle: withheld.then_some(Handle(id)),
            run_origin: run.origin,
        })
    }

    pub(crate) fn reveal(&mut self, run: RunId, handle: &Ref) -> Result<Revealed> {
        let mut run = self.open_run(run)?;
        let policy = self.policy_of(&run)?;
        let records = self.ledger.records();
        let item =
            records.find(handle.id(RefusalCode::UnknownHandle)?)?.ok_or_else(unknown_handle)?;
        let origin = revealed_origin(records, &run, &item)?;
        let act = Act::Reveal { item: item.position };
        let text = match item.observe() {
            Some(_) => Seen::new(item, true, Marks::default())?.text(policy.declared()),
            None => prompt::conclusion(origin, &item.said()?.text),
        };
        self.append(&mut run, origin, act, ())?;
        Ok(Revealed { text, run_origin: run.origin })
    }
}

pub(super) fn caller_origin(
    records: Records<'_>,
    run: &RunState,
    decision: Option<&Event>,
    source: &str,
    args: &Value,
) -> Result<Origin> {
    let marks = decision.map(|decision| records.marks(decision.position)).transpose()?;
    observing::caller_origin(run, decision.zip(marks), source, args)
}

pub(super) fn revealed_origin(
    records: Records<'_>,
    run: &RunState,
    item: &Event,
) -> Result<Origin> {
    let maker = records.run(item.header.run.ok_or_else(unknown_handle)?)?;
    let (marks, lineage) = (records.marks(item.position)?, records.lineage(run)?);
    Ok(observing::revealed_origin(item, marks, &maker, &lineage)?)
}
