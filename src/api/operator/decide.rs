//! Approving, endorsing and setting the policy (rules 7 and 12).

use std::collections::BTreeMap;

use super::{Operator, find, wrong_kind};
use crate::engine::memory;
use crate::model::content::Statement;
use crate::model::event::Act;
use crate::model::state::Marks;
use crate::model::{Id, Memory, RefusalCode, Result};
use crate::policy::Policy;
use crate::rules::approvals::check_waits;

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
        let signature = self.signature(reason)?;
        self.engine.write(|executor| {
            let records = executor.ledger.records();
            let asked = find(records, decision.into())?;
            let (Act::Decide(decide), Some(run)) = (&asked.header.act, asked.header.run) else {
                return wrong_kind(&asked, "a decision");
            };
            let mut run = records.run(run)?;
            check_waits(&asked, decide.verdict, records.marks(asked.position)?, &run)?;
            let (origin, act) = (run.origin, Act::Approve { decision: asked.position });
            Ok(executor.append(&mut run, origin, act, signature)?.id)
        })
    }

    /// Vouches for a claim by writing a trusted copy of it. The original stays as it was, and
    /// whatever revokes the original revokes the copy.
    pub fn endorse(&self, claim: impl Into<Id>, reason: &str) -> Result<Memory> {
        let signature = self.signature(reason)?;
        self.engine.write(|executor| {
            let records = executor.ledger.records();
            let original = find(records, claim.into())?;
            if original.filing().is_none() {
                return wrong_kind(&original, "a claim");
            }
            let marks = records.marks(original.position)?;
            let Some(said) = original.statement()?.filter(|_| !marks.revoked) else {
                let message =
                    format!("the claim {:.12} is revoked, so it cannot be endorsed", original.id);
                return RefusalCode::Revoked.refuse(message);
            };
            // Whoever endorses a stale claim knows of the newer document, and overrules it.
            let is_stale = marks.stale || original.filing().is_some_and(|filing| filing.stale);
            let documents = if is_stale { Vec::new() } else { said.documents.clone() };
            let content = Statement {
                signature,
                documents,
                quotes: BTreeMap::new(),
                ..Statement::clone(&said)
            };
            let copy = executor.append_alone(Act::Endorse { claim: original.position }, content)?;
            memory(&copy, Marks::default(), executor.now())
        })
    }

    /// Sets the policy for runs that begin from now on. Open runs, their children and their
    /// restarts keep theirs, and nothing stored is relabelled.
    pub fn set_policy(&self, policy: &Policy, reason: &str) -> Result<Id> {
        let signature = self.signature(reason)?;
        self.engine.write(|executor| executor.set_policy(policy, signature))
    }
}
