//! Observing and revealing (rules 1 to 3).

use super::Session;
use super::runs::lineage;
use super::seen::{self, Seen};
use crate::ledger::{Marks, Records, RunRow};
use crate::model::event::{Act, Doubt, Event, Observe};
use crate::model::{
    EvidenceHash, Handle, Origin, RefusalCode, Result, RunId, Value, Verdict, text,
};
use crate::policy::Rules;
use crate::protocol::{Observation, Observed, Revealed};
use crate::rules::document::Version;
use crate::rules::prompt;

impl Session<'_> {
    pub(crate) fn observe(&mut self, run: RunId, observation: Observation) -> Result<Observed> {
        let mut run = self.open_run(run)?;
        let Observation { source, body, args, failed, withheld, decision } = observation;
        text::check_name("the source", &source)?;
        let (mut body, args) = (body?, args?);
        let policy = self.policy_of(&run)?;
        let (rules, records) = (policy.rules(), self.ledger.records());

        let decision =
            decision.map(|id| records.find(id.0)?.ok_or_else(wrong_decision)).transpose()?;
        let caller = caller_origin(records, &run, decision.as_deref(), &source, &args)?;
        let doubt = if failed {
            Some(Doubt::Failed)
        } else if records.is_source_revoked(&source)? {
            Some(Doubt::SourceRevoked)
        } else {
            read_fields(rules, &source, &mut body).err()
        };
        let decision = decision.map(|decision| decision.position);
        let mut observe =
            Observe { source, doubt, withheld, decision, caller, outdates: Vec::new() };

        let labels = seen::labels(rules, &observe);
        let origin = labels.shown_origin(&body, withheld);
        let version = rules
            .document_field(&observe.source)
            .filter(|_| doubt.is_none())
            .and_then(|path| Version::of(&run.tenant, &observe.source, path, labels, &body));
        let mut content = Value::object([("args", args), ("body", body)]);
        if let Some((version, named_by)) = version {
            observe.outdates = records.outdated_by(version, named_by)?;
            content = content
                .with("documents", Value::Array(vec![version.to_value()]))
                .with("document_origin", named_by.as_str().into());
        }

        let event = self.append(&mut run, origin, Act::Observe(observe), content)?;
        let id = event.id;
        Ok(Observed {
            id: EvidenceHash(id),
            text: Seen::new(event, false, Marks::default())?.text(rules),
            handle: withheld.then_some(Handle(id)),
            run_origin: run.origin,
        })
    }

    pub(crate) fn reveal(&mut self, run: RunId, handle: Handle) -> Result<Revealed> {
        let mut run = self.open_run(run)?;
        let policy = self.policy_of(&run)?;
        let records = self.ledger.records();
        let item = records.find(handle.0)?.ok_or_else(unknown_handle)?;
        let origin = revealed_origin(records, &run, &item)?;
        let act = Act::Reveal { item: item.position };
        let text = match item.observe() {
            Some(_) => Seen::new(item, true, Marks::default())?.text(policy.rules()),
            None => prompt::conclusion(origin, &item.content()["text"]),
        };
        self.append(&mut run, origin, act, Value::Null)?;
        Ok(Revealed { text, run_origin: run.origin })
    }
}

/// The model is then shown the fields and not the string, which could also hold comments that
/// no field accounts for.
fn read_fields(rules: &Rules, source: &str, body: &mut Value) -> Result<(), Doubt> {
    let format = rules.sources.get(source).and_then(|source| source.format);
    if let (Some(format), Value::String(text)) = (format, &*body) {
        *body = Value::read(text, format).map_err(|_| Doubt::Unparsed)?;
    }
    Ok(())
}

/// The origin that the run had when it made the call.
pub(super) fn caller_origin(
    records: Records<'_>,
    run: &RunRow,
    decision: Option<&Event>,
    source: &str,
    args: &Value,
) -> Result<Origin> {
    let Some(decision) = decision else { return Ok(run.origin) };
    let (marks, call) = (records.marks(decision.position)?, decision.content());
    let allowed = matches!(&decision.header.act, Act::Decide(d) if d.verdict == Verdict::Allow);
    let same_call = call["action"].text() == source && call["args"] == *args;
    if !allowed || decision.header.run != Some(run.position) || marks.answered {
        return Err(wrong_decision());
    }
    // An erased decision cannot be compared. It was reached, so it improves nothing.
    if !same_call && !decision.is_erased() {
        return Err(wrong_decision());
    }
    Ok(if marks.reached { Origin::Untrusted } else { decision.header.origin })
}

fn wrong_decision() -> crate::model::Failure {
    let rule = "an observation may name, once, a decision of its own run that allowed the same \
                source with the same arguments";
    RefusalCode::WrongDecision.because(format!("that decision does not fit: {rule}")).into()
}

/// The origin that `run` takes on by revealing `item`, if it may.
pub(super) fn revealed_origin(records: Records<'_>, run: &RunRow, item: &Event) -> Result<Origin> {
    let (owner, origin) = match (&item.header.act, item.header.run) {
        (Act::Observe(observe), owner) if observe.withheld => (owner, Origin::Untrusted),
        (Act::Conclude, Some(child)) => (records.run(child)?.parent, item.header.origin),
        _ => return Err(unknown_handle()),
    };
    let lineage = lineage(records, run)?;
    if !owner.is_some_and(|owner| lineage.contains(&owner)) {
        return Err(unknown_handle());
    }
    if records.marks(item.position)?.revoked {
        return RefusalCode::Revoked.refuse("an operator has revoked what this handle held");
    }
    Ok(origin)
}

fn unknown_handle() -> crate::model::Failure {
    RefusalCode::UnknownHandle.because("that is not a handle of this run or of its parents").into()
}
