//! What a run may touch.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::shape::{Shape, shaped};
use crate::model::{Refusal, limits, text};

/// The tenant of a run, or of a lookup, that names none.
pub const DEFAULT_TENANT: &str = "default";

/// A run's tenant, user, tools, resources and pinned constraints. They are fixed when the run
/// begins, and nothing that the run does widens them.
///
/// ```
/// use hearsaydb::{Scope, Store, Verdict, json};
///
/// let scope = Scope::new()
///     .tenant("acme")
///     .tools(["get_metrics", "restart_service"])
///     .resource("service", ["checkout"])
///     .constraint("Never restart anything during a sale.");
/// let run = Store::in_memory()?.begin(scope)?;
///
/// assert!(run.authorize("restart_service", json!({"service": "checkout"}))?.is_allowed());
/// assert_eq!(run.authorize("restart_service", json!({"service": "billing"}))?.verdict, Verdict::Deny);
/// # Ok::<(), hearsaydb::Failure>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scope {
    pub(crate) tenant: Option<String>,
    pub(crate) user: Option<String>,
    pub(crate) tools: Option<BTreeSet<String>>,
    pub(crate) resources: BTreeMap<String, BTreeSet<String>>,
    pub(crate) constraints: Vec<String>,
    pub(crate) strict: bool,
}

impl Scope {
    /// The default tenant, every declared tool and any resource. For a child: all of its parent's.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whose memory the run files and recalls.
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// On whose behalf the run acts. It is recorded for the operator.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }

    /// The only sources and actions that the run may call.
    pub fn tools(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// The only values that an argument called `name` may have, in any call and at any depth.
    /// An action can bind the resource to an argument of another name, with `resources`.
    pub fn resource(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.resources.entry(name.into()).or_default().extend(values.into_iter().map(Into::into));
        self
    }

    /// Pins a text, which every compaction and restart gives back word for word.
    pub fn constraint(mut self, text: impl Into<String>) -> Self {
        self.constraints.push(text.into());
        self
    }

    /// Has an ungrounded amount or identifier in a reply fail the run. After that, no clean-run or
    /// checked action is allowed until the host restarts it.
    pub fn fail_on_ungrounded(self) -> Self {
        Self { strict: true, ..self }
    }

    pub(crate) fn check_limits(&self) -> Result<(), Refusal> {
        self.user.iter().try_for_each(|user| text::check_name("the user", user))?;
        limits::check("the scope", self.json().len(), limits::SCOPE_BYTES, "bytes")
    }
}

// The content of a run's first event. The tenant and strictness are in its header.
shaped!(impl Scope {} optional { constraints, resources, tools, user } ..Scope::new());
