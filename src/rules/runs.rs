//! What a run starts with, and how each event changes it (rules 14 and 15).

use crate::model::event::{Act, Event, Start};
use crate::model::state::RunState;
use crate::model::text::fold;
use crate::model::{Origin, Refusal, RefusalCode, Result, RunId, Scope};

/// The part of a child's scope that lies within its parent's.
pub(crate) fn narrow(mut scope: Scope, parent: &RunState, outer: &Scope) -> Result<Scope, Refusal> {
    if scope.tenant.as_deref().is_some_and(|tenant| fold(tenant) != parent.tenant) {
        return Err(RefusalCode::ScopeWidened.because("a child run has its parent's tenant"));
    }
    if scope.user.is_some() && outer.user.is_some() && scope.user != outer.user {
        return Err(RefusalCode::ScopeWidened.because("a child run has its parent's user"));
    }
    if outer.service.is_some() {
        if scope.service.is_some()
            && (&scope.service, &scope.fault_family) != (&outer.service, &outer.fault_family)
        {
            return Err(RefusalCode::ScopeWidened.because("a child run has its parent's key"));
        }
        (scope.service, scope.fault_family) = (outer.service.clone(), outer.fault_family.clone());
    }
    scope.label = scope.label.or_else(|| outer.label.clone());
    scope.user = scope.user.or_else(|| outer.user.clone());
    scope.strict |= parent.strict;
    if let Some(allowed) = &outer.tools {
        scope.tools = Some(scope.tools.map_or_else(|| allowed.clone(), |own| &own & allowed));
    }
    for (name, allowed) in &outer.resources {
        let own = scope.resources.entry(name.clone()).or_insert_with(|| allowed.clone());
        own.retain(|value| allowed.contains(value));
    }
    scope.constraints.retain(|own| !outer.constraints.contains(own));
    scope.constraints.splice(..0, outer.constraints.iter().cloned());
    Ok(scope)
}

/// `elder` is the run that it is started from, and `given` the origin of each observation that a
/// verifier gets.
pub(crate) fn starting_origin(start: &Start, elder: Option<&RunState>, given: &[Origin]) -> Origin {
    match start {
        Start::Fresh | Start::Restart { .. } => Origin::Trusted,
        Start::Child { .. } => elder.map_or(Origin::Untrusted, |parent| parent.origin),
        Start::Verifier { .. } => Origin::worst(given.iter().copied()),
    }
}

impl RunState {
    /// `None` if the event begins no run.
    pub(crate) fn begun_by(event: &Event, elder: Option<&Self>) -> Option<Self> {
        let Act::Begin { tenant, policy, strict, start } = &event.header.act else { return None };
        let is_child = matches!(start, Start::Child { .. });
        Some(Self {
            position: event.position,
            id: event.id,
            tenant: tenant.clone(),
            policy: *policy,
            family: elder.map_or(event.position, |elder| elder.family),
            parent: start.elder().filter(|_| !matches!(start, Start::Restart { .. })),
            origin: event.header.origin,
            open: true,
            strict: *strict,
            failed: is_child && elder.is_some_and(|parent| parent.failed),
            last: event.position,
            revoked_at: None,
            carries: event.carries(),
        })
    }

    pub(crate) fn follow(&mut self, event: &Event) {
        self.last = event.position;
        self.origin = self.origin.max(event.header.origin);
        self.carries = self.carries | event.carries();
        self.failed |= event.header.act == Act::Reply { fails_run: true };
        self.open &= !matches!(event.header.act, Act::Conclude | Act::Close);
    }
}

pub(crate) fn require_open(id: RunId, run: Option<RunState>) -> Result<RunState> {
    match run {
        Some(run) if run.open => Ok(run),
        Some(_) => {
            RefusalCode::RunClosed.refuse(format!("the run {id:.12} is closed; begin another"))
        }
        None => RefusalCode::UnknownRun.refuse(format!("this store has no run {id:.12}")),
    }
}
