//! What a run may touch.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Refusal, RefusalCode, Value, limits, text};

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

    /// The part of this scope that lies within `parent`'s.
    pub(crate) fn within(mut self, parent: &Self) -> Result<Self, Refusal> {
        if self.user.is_some() && parent.user.is_some() && self.user != parent.user {
            return Err(RefusalCode::ScopeWidened.because("a child run has its parent's user"));
        }
        self.user = self.user.or_else(|| parent.user.clone());
        if let Some(allowed) = &parent.tools {
            self.tools = Some(self.tools.map_or_else(|| allowed.clone(), |own| &own & allowed));
        }
        for (name, allowed) in &parent.resources {
            let own = self.resources.entry(name.clone()).or_insert_with(|| allowed.clone());
            own.retain(|value| allowed.contains(value));
        }
        self.constraints.retain(|own| !parent.constraints.contains(own));
        self.constraints.splice(..0, parent.constraints.iter().cloned());
        Ok(self)
    }

    /// The content of a run's first event. The tenant and strictness are in its header.
    pub(crate) fn to_content(&self) -> Result<Value, Refusal> {
        self.user.iter().try_for_each(|user| text::check_name("the user", user))?;
        let list = |names: &BTreeSet<String>| names.iter().map(String::as_str).collect::<Value>();
        let resources = self.resources.iter().map(|(name, values)| (name.clone(), list(values)));
        let entries = [
            ("user", self.user.as_deref().map(Value::from)),
            ("tools", self.tools.as_ref().map(list)),
            ("resources", Some(Value::Object(resources.collect())).filter(|all| !all.is_void())),
            ("constraints", Some(self.pinned()).filter(|all| !all.is_void())),
        ];
        let given = entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let content = Value::Object(given.collect());
        limits::check("the scope", content.to_json().len(), limits::SCOPE_BYTES, "bytes")?;
        Ok(content)
    }

    pub(crate) fn from_content(content: &Value) -> Self {
        fn texts<C: FromIterator<String>>(list: &Value) -> C {
            list.items().iter().map(|item| item.text().to_owned()).collect()
        }
        let resources =
            content["resources"].entries().map(|(name, all)| (name.clone(), texts(all)));
        Self {
            user: content["user"].as_str().map(str::to_owned),
            tools: (!content["tools"].is_null()).then(|| texts(&content["tools"])),
            resources: resources.collect(),
            constraints: texts(&content["constraints"]),
            ..Self::default()
        }
    }

    fn pinned(&self) -> Value {
        self.constraints.iter().map(String::as_str).collect()
    }
}
