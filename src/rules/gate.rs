//! The gate: a function of the policy, the scope and the run's record (rules 10 to 12).

use super::conditions;
use super::document::hash;
use super::spelling::loosest;
use super::tokens::Wanted;
use crate::model::event::Position;
use crate::model::text::{excerpt, fold, list};
use crate::model::time::Millis;
use crate::model::value::{Step, quoted};
use crate::model::{Error, Id, Origin, Reason, ReasonCode, Scope, Value, Verdict, limits};
use crate::policy::{Action, Allow, Reading, Rules, is_host_voice};

/// The call to decide on, and the state of the run that makes it.
pub(crate) struct Request<'a> {
    pub rules: &'a Rules,
    pub scope: &'a Scope,
    pub origin: Origin,
    pub failed: bool,
    pub now: Millis,
    pub action: &'a str,
    pub args: &'a Value,
}

/// The questions that the gate may ask of the run's record.
pub(crate) trait RunRecord {
    /// The run's latest call to the reading's source whose `same` and `with` arguments, in that
    /// order, have this [`target_key`].
    fn latest(&self, reading: &Reading, target: Id) -> Result<Option<Call>, Error>;

    /// An observation that showed `wanted` in a field of origin `worst` or better.
    fn source_of(
        &self,
        wanted: &Wanted<'_>,
        worst: Origin,
        sources: Option<&[String]>,
    ) -> Result<Option<Position>, Error>;

    /// How often the run's whole family was allowed `action` on the target.
    fn uses(&self, action: &str, target: Id) -> Result<u64, Error>;

    /// An approval of exactly this call that is neither spent nor expired.
    fn approval(&self, request: &Request<'_>) -> Option<Position>;
}

/// A call to a source, as a reading sees it.
pub(crate) struct Call {
    pub position: Position,
    pub time: Millis,
    pub args: Value,
    /// The reading's field, or why the call gave none that can be believed.
    pub field: Result<Value, &'static str>,
}

pub(crate) struct Ruling {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// The observations that conditions were judged on.
    pub basis: Vec<Position>,
    /// The approval that this ruling spends.
    pub approval: Option<Position>,
    /// The targets whose uses this ruling adds to.
    pub targets: Vec<Id>,
}

impl Ruling {
    fn new(verdict: Verdict, reasons: Vec<Reason>) -> Self {
        Self { verdict, reasons, basis: Vec::new(), approval: None, targets: Vec::new() }
    }

    fn deny(code: ReasonCode, message: String) -> Self {
        Self::new(Verdict::Deny, vec![code.because(message)])
    }
}

pub(crate) fn decide(request: &Request<'_>, record: &impl RunRecord) -> Result<Ruling, Error> {
    let name = quoted(request.action);
    let action = request.rules.actions.get(request.action);
    if let Some(reason) = forbidden(request, action) {
        return Ok(Ruling::new(Verdict::Deny, vec![reason]));
    }
    let Some(action) = action else {
        let reason = ReasonCode::Always.because(format!("{name} is a declared source"));
        return Ok(Ruling::new(Verdict::Allow, vec![reason]));
    };

    let mut counted = Vec::new();
    if let Some(most) = action.max_uses {
        let Some(targets) = targets(action, request.args) else {
            let message = format!("the targets of {name} are too many, or of the wrong shape");
            return Ok(Ruling::deny(ReasonCode::LimitReached, message));
        };
        for (index, target) in targets.iter().enumerate() {
            // A list that names one target twice uses it twice.
            let repeats = targets[..index].iter().filter(|earlier| *earlier == target).count();
            if record.uses(request.action, *target)? + repeats as u64 >= most {
                let message = format!("{name} has reached its limit of {most} for this target");
                return Ok(Ruling::deny(ReasonCode::LimitReached, message));
            }
        }
        counted = targets;
    }

    let mut ruling = on_the_merits(request, action, record)?;
    if ruling.verdict == Verdict::Ask
        && let Some(approval) = record.approval(request)
    {
        ruling.verdict = Verdict::Allow;
        ruling.reasons = vec![ReasonCode::Approved.because("a person approved this very call")];
        ruling.approval = Some(approval);
    }
    if ruling.verdict == Verdict::Allow {
        ruling.targets = counted;
    }
    Ok(ruling)
}

/// What no reading and no approval can change.
fn forbidden(request: &Request<'_>, action: Option<&Action>) -> Option<Reason> {
    let name = quoted(request.action);
    if is_host_voice(request.action) {
        return Some(ReasonCode::Undeclared.because(format!("{name} is never callable")));
    }
    if action.is_none() && !request.rules.sources.contains_key(request.action) {
        return Some(ReasonCode::Undeclared.because(format!("the policy does not declare {name}")));
    }
    if request.scope.tools.as_ref().is_some_and(|tools| !tools.contains(request.action)) {
        return Some(ReasonCode::OutOfScope.because(format!("{name} is outside this run's scope")));
    }
    if let Some(resource) = resource_out_of_scope(request, action) {
        let message = format!("the call must name a {} in this run's scope", quoted(resource));
        return Some(ReasonCode::OutOfScope.because(message));
    }
    let listed = action?.args.as_ref()?;
    let (unknown, _) = request.args.entries().find(|(key, _)| !listed.contains(key))?;
    let message = format!("{name} takes no {}, only [{}]", excerpt(unknown), list(listed));
    Some(ReasonCode::UnknownArgument.because(message))
}

/// A resource restricts every argument of its own name, at any depth, and the argument that the
/// action binds to it. A bound argument must be given, or the tool might act on everything.
fn resource_out_of_scope<'a>(request: &Request<'a>, action: Option<&Action>) -> Option<&'a str> {
    let broken = request.scope.resources.iter().find(|(resource, allowed)| {
        let is_allowed = |value: &Value| value.scalar_text().is_some_and(|v| allowed.contains(v));
        let named = |key: &str| fold(key) == fold(resource);
        let mut within = true;
        request.args.leaves(&mut |steps, leaf| {
            // In its place, {"not": "A1"} could mean anything, and null or [] could mean all.
            let is_plain = named(Step::nearest_key(steps)) && is_allowed(leaf);
            within &= is_plain || !steps.iter().filter_map(Step::key).any(named);
        });
        if let Some(path) = action.and_then(|action| action.resources.get(*resource)) {
            let values = conditions::items(path, request.args).unwrap_or_default();
            within &= !values.is_empty() && values.into_iter().all(is_allowed);
        }
        !within
    });
    broken.map(|(resource, _)| resource.as_str())
}

fn on_the_merits(
    request: &Request<'_>,
    action: &Action,
    record: &impl RunRecord,
) -> Result<Ruling, Error> {
    use ReasonCode::{Always, CleanRun, NeedsApproval, RunFailed, TaintedRun};
    let name = quoted(request.action);
    let (verdict, reason) = match action.allow {
        Allow::Always => (Verdict::Allow, Always.because(format!("{name} is always allowed"))),
        Allow::Approval => {
            (Verdict::Ask, NeedsApproval.because(format!("{name} needs a person's approval")))
        }
        Allow::CleanRun | Allow::Checked if request.failed => {
            let why = "this run has failed: the model gave an ungrounded amount or identifier";
            (Verdict::Deny, RunFailed.because(why))
        }
        Allow::CleanRun if request.origin == Origin::Trusted => {
            (Verdict::Allow, CleanRun.because("the run is clean"))
        }
        Allow::CleanRun => {
            let why =
                format!("{name} needs a clean run, and this run has seen {} text", request.origin);
            (action.otherwise, TaintedRun.because(why))
        }
        Allow::Checked => return checked(request, action, record),
    };
    Ok(Ruling::new(verdict, vec![reason]))
}

fn checked(
    request: &Request<'_>,
    action: &Action,
    record: &impl RunRecord,
) -> Result<Ruling, Error> {
    let mut basis = Vec::new();
    let reasons = action.require.iter().map(|c| conditions::check(c, request, record, &mut basis));
    let (met, unmet): (Vec<_>, Vec<_>) = reasons
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .partition(|reason| reason.code == ReasonCode::ConditionMet);
    let (verdict, reasons) =
        if unmet.is_empty() { (Verdict::Allow, met) } else { (action.otherwise, unmet) };
    basis.sort_unstable();
    basis.dedup();
    Ok(Ruling { basis, ..Ruling::new(verdict, reasons) })
}

/// One key for each combination of the target arguments' values.
fn targets(action: &Action, args: &Value) -> Option<Vec<Id>> {
    let mut combinations = vec![Vec::new()];
    for path in &action.target {
        let mut values = conditions::items(path, args)?;
        if values.is_empty() {
            values.push(&Value::Null);
        }
        if combinations.len() * values.len() > limits::TARGETS {
            return None;
        }
        let extend = |so_far: &Vec<_>| {
            values.iter().map(|v| [&so_far[..], &[*v]].concat()).collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extend).collect();
    }
    Some(combinations.into_iter().map(target_key).collect())
}

/// The same for all spellings that a tool might take for one target, so that respelling a name
/// neither earns a fresh count of uses nor hides a later reading.
pub(crate) fn target_key<'v>(values: impl IntoIterator<Item = &'v Value>) -> Id {
    fn loosely(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(loosely).collect(),
            Value::Object(entries) => {
                Value::Object(entries.iter().map(|(key, v)| (key.clone(), loosely(v))).collect())
            }
            _ => value.scalar_text().map_or(Value::Null, |text| loosest(text).into()),
        }
    }
    hash(&values.into_iter().map(loosely).collect())
}
