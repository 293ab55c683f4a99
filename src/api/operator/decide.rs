//! Approving, endorsing and setting the policy (rules 7 and 12).

use super::{Operator, find, wrong_kind};
use crate::ledger::Marks;
use crate::model::event::Act;
use crate::model::{Error, Id, Memory, RefusalCode, Result, Verdict};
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
        let signature = self.signature(reason)?;
        self.engine.write(|session| {
            let records = session.ledger.records();
            let asked = find(records, decision.into())?;
            let (Act::Decide(decide), Some(run)) = (&asked.header.act, asked.header.run) else {
                return wrong_kind(&asked, "a decision");
            };
            let mut run = records.run(run)?;
            let obstacles = [
                (
                    decide.verdict != Verdict::Ask,
                    format!("it is \"{}\", not \"ask\"", decide.verdict),
                ),
                (records.marks(asked.position)?.answered, "it has been approved before".into()),
                (asked.is_erased(), "it has been erased".into()),
                (!run.open, "its run is closed".into()),
            ];
            if let Some((_, why)) = obstacles.into_iter().find(|(holds, _)| *holds) {
                let message = format!("the decision {:.12} cannot be approved: {why}", asked.id);
                return RefusalCode::NotApprovable.refuse(message);
            }
            let (origin, act) = (run.origin, Act::Approve { decision: asked.position });
            Ok(session.append(&mut run, origin, act, signature)?.id)
        })
    }

    /// Vouches for a claim by writing a trusted copy of it. The original stays as it was, and
    /// whatever revokes the original revokes the copy.
    pub fn endorse(&self, claim: impl Into<Id>, reason: &str) -> Result<Memory> {
        let mut content = self.signature(reason)?;
        self.engine.write(|session| {
            let records = session.ledger.records();
            let original = find(records, claim.into())?;
            if original.filing().is_none() {
                return wrong_kind(&original, "a claim");
            }
            if records.marks(original.position)?.revoked {
                let message =
                    format!("the claim {:.12} is revoked, so it cannot be endorsed", original.id);
                return RefusalCode::Revoked.refuse(message);
            }
            // Whoever endorses a stale claim knows of the newer document, and overrules it.
            let is_stale = records.marks(original.position)?.stale
                || original.filing().is_some_and(|filing| filing.stale);
            for (key, value) in original.content().entries() {
                let is_copied = key != "quotes" && !(is_stale && key == "documents");
                if is_copied && content[key.as_str()].is_null() {
                    content = content.with(key, value.clone());
                }
            }
            let copy = session.append_alone(Act::Endorse { claim: original.position }, content)?;
            let memory = Memory::of(&copy, Marks::default(), session.now());
            Ok(memory.ok_or_else(|| Error::damaged("a claim has no content"))?)
        })
    }

    /// Sets the policy for runs that begin from now on. Open runs, their children and their
    /// restarts keep theirs, and nothing stored is relabelled.
    pub fn set_policy(&self, policy: &Policy, reason: &str) -> Result<Id> {
        let signature = self.signature(reason)?;
        self.engine.write(|session| session.set_policy(policy, signature))
    }
}
