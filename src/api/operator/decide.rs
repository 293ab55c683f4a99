//! Answering an `ask`, and setting the policy (rule 12).

use super::{Operator, find, wrong_kind};
use crate::engine::asks::check_waits;
use crate::model::event::{Act, Position};
use crate::model::{Id, Result};
use crate::policy::Policy;

impl Operator {
    /// Approves an `ask`, and gives the approval's id. The host then authorizes again: the same
    /// action with the same arguments, in the same run, is allowed once, until the approval expires.
    ///
    /// ```
    /// use hearsaydb::{Scope, Store, json};
    ///
    /// let store = Store::in_memory()?;
    /// let (run, args) = (store.begin(Scope::new())?, json!({"table": "carts"}));
    /// let asked = run.authorize("drop_table", &args)?;
    /// store.operator("dba").approve(asked.id, "it has been copied")?;
    ///
    /// assert!(run.authorize("drop_table", &args)?.is_allowed());
    /// assert!(!run.authorize("drop_table", &args)?.is_allowed());
    /// # Ok::<(), hearsaydb::Failure>(())
    /// ```
    pub fn approve(&self, decision: impl Into<Id>, reason: &str) -> Result<Id> {
        self.answer(decision.into(), reason, "approved", |decision| Act::Approve { decision })
    }

    /// Says no to an `ask`, which then leaves the queue and can never be approved. The model may ask anew.
    pub fn decline(&self, decision: impl Into<Id>, reason: &str) -> Result<Id> {
        self.answer(decision.into(), reason, "declined", |decision| Act::Decline { decision })
    }

    fn answer(
        &self,
        decision: Id,
        reason: &str,
        answered: &str,
        act: fn(Position) -> Act,
    ) -> Result<Id> {
        let signature = self.signature(reason)?;
        self.engine.write(|executor| {
            let records = executor.ledger.records();
            let asked = find(records, decision)?;
            let (Act::Decide(_), Some(run)) = (&asked.header.act, asked.header.run) else {
                return wrong_kind(&asked, "a decision");
            };
            let mut run = records.run(run)?;
            check_waits(records, &run, &asked, answered)?;
            let origin = run.origin;
            Ok(executor.append(&mut run, origin, act(asked.position), signature)?.id)
        })
    }

    /// Sets the policy for runs that begin from now on. Open runs, their children and their
    /// restarts keep theirs, and nothing stored is relabelled. Changing an action's `worked` test
    /// ends the proofs of its remedies.
    pub fn set_policy(&self, policy: &Policy, reason: &str) -> Result<Id> {
        let signature = self.signature(reason)?;
        self.engine.write(|executor| executor.set_policy(policy, signature))
    }
}
