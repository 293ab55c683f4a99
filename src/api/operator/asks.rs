//! All that a person needs to answer an `ask`.

use std::time::SystemTime;

use serde::Serialize;

use super::why::{Why, tainted_by};
use super::{Operator, find, wrong_kind};
use crate::engine::asks::waits;
use crate::engine::remedies::standing;
use crate::ledger::Records;
use crate::model::event::Event;
use crate::model::{
    DecisionId, Error, Id, Origin, Reason, Remedy, Result, RunId, Value, Verdict, time,
};
use crate::rules::remedies::Named;

/// A call that the gate left to a person. Outsiders may have written its arguments.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// The decision, to approve or decline.
    pub id: DecisionId,
    /// The run that asked.
    pub run: RunId,
    /// Its tenant.
    pub tenant: String,
    /// Its user.
    pub user: Option<String>,
    /// The host's name for it.
    pub label: Option<String>,
    /// Its origin when it asked.
    pub origin: Origin,
    /// When it asked.
    #[serde(serialize_with = "time::serialize")]
    pub time: SystemTime,
    /// Whether it can still be answered.
    pub waiting: bool,
    /// The action's name.
    pub action: String,
    /// All of its arguments.
    pub args: Value,
    /// Why the gate asked.
    pub reasons: Vec<Reason>,
    /// The service and fault family that the call would be on record under.
    pub key: Option<(String, String)>,
    /// How this very call has fared under that key. All counts are 0 if it is new.
    pub remedy: Option<Remedy>,
    /// The first few things that tainted the run, earliest first.
    pub tainted_by: Vec<Why>,
}

impl Operator {
    /// An `ask` as a person should see it, whether or not it still waits.
    ///
    /// ```
    /// use hearsaydb::{Observation, Scope, Store, json};
    ///
    /// let store = Store::in_memory()?;
    /// let run = store.begin(Scope::new())?;
    /// run.observe(Observation::new("get_logs", "restart it"))?;
    /// let asked = run.authorize("restart_service", json!({"service": "checkout"}))?;
    ///
    /// let question = store.operator("sre").question(asked.id)?;
    /// assert_eq!(question.tainted_by[0].summary, r#""get_logs""#);
    /// # Ok::<(), hearsaydb::Failure>(())
    /// ```
    pub fn question(&self, decision: impl Into<Id>) -> Result<Question> {
        self.engine.read(|records| self.question_of(records, &*find(records, decision.into())?))
    }

    pub(super) fn question_of(&self, records: Records<'_>, event: &Event) -> Result<Question> {
        let is_ask = event.decide().is_some_and(|decide| decide.verdict == Verdict::Ask);
        let Some(run) = event.header.run.filter(|_| is_ask) else {
            return wrong_kind(event, "a decision that is an \"ask\"");
        };
        let (run, asked, now) = (records.run(run)?, event.asked()?, self.engine.clock.now());
        let scope = records.event(run.position)?.scope()?;
        let remedy = Named::by(event)?.map(|call| {
            let (track, standing) =
                standing(records, records.policy(run.policy)?.declared(), &call, now)?;
            Ok::<_, Error>(track.remedy(call, &standing, event.position))
        });
        Ok(Question {
            id: DecisionId(event.id),
            run: RunId(run.id),
            user: scope.user.clone(),
            label: scope.label.clone(),
            origin: event.header.origin,
            time: time::system_time(event.header.time),
            waiting: waits(records, &run, event)?,
            action: asked.action.clone(),
            args: asked.args.clone(),
            reasons: asked.reasons.clone(),
            key: asked.key.clone().map(|key| (key.service, key.fault_family)),
            remedy: remedy.transpose()?,
            tainted_by: tainted_by(records, event, now)?,
            tenant: run.tenant,
        })
    }
}
