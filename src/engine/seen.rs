//! An observation as one run saw it, in the light of any revocation since.

use std::borrow::Cow;
use std::rc::Rc;

use crate::ledger::{Marks, Records};
use crate::model::event::{Doubt, Event, Observe, Sight};
use crate::model::value::Path;
use crate::model::{Error, Origin, Value};
use crate::policy::{Rules, is_host_voice};
use crate::rules::origin::{Label, Labels};
use crate::rules::prompt;

pub(crate) struct Seen {
    pub event: Rc<Event>,
    pub observe: Observe,
    pub revealed: bool,
    pub marks: Marks,
}

/// The labels that an observation had when it was made.
pub(super) fn labels<'r>(rules: &'r Rules, observe: &Observe) -> Labels<'r> {
    Labels::new(rules, &observe.source, observe.doubt.is_none(), observe.caller)
}

impl Seen {
    pub(crate) fn new(event: Rc<Event>, revealed: bool, marks: Marks) -> Result<Self, Error> {
        let observe = event.observe().cloned();
        let observe =
            observe.ok_or_else(|| Error::damaged("a link leads to the wrong kind of event"))?;
        Ok(Self { event, observe, revealed, marks })
    }

    pub(crate) fn load(records: Records<'_>, sight: Sight) -> Result<Self, Error> {
        Self::new(
            records.event(sight.observation)?,
            sight.revealed,
            records.marks(sight.observation)?,
        )
    }

    pub(crate) fn sight(&self) -> Sight {
        Sight { observation: self.event.position, revealed: self.revealed }
    }

    pub(crate) fn args(&self) -> &Value {
        &self.event.content()["args"]
    }

    pub(crate) fn body(&self) -> &Value {
        &self.event.content()["body"]
    }

    pub(crate) fn is_withheld(&self) -> bool {
        self.observe.withheld && !self.revealed
    }

    /// A call that came after its run saw something revoked was made by an untrusted run.
    pub(crate) fn labels<'r>(&self, rules: &'r Rules) -> Labels<'r> {
        let caller = if self.marks.reached { Origin::Untrusted } else { self.observe.caller };
        Labels::new(rules, &self.observe.source, self.observe.doubt.is_none(), caller)
    }

    /// The origin of all that the run saw of it. Revealing counts as untrusted whatever was behind
    /// the handle, or the run's origin would tell whether anything was.
    pub(crate) fn origin(&self) -> Origin {
        let chosen_by_poison = self.marks.reached && !is_host_voice(&self.observe.source);
        if self.revealed || self.marks.revoked || chosen_by_poison {
            return Origin::Untrusted;
        }
        self.event.header.origin
    }

    /// The value at `path`, if the run was shown one there.
    pub(crate) fn field(&self, rules: &Rules, path: &Path) -> Option<(&Value, Label)> {
        let found = self.labels(rules).field(self.body(), path);
        found.filter(|(_, label)| label.is_shown(self.is_withheld()))
    }

    /// Calls `visit` with each shown field that can be an argument's source.
    pub(crate) fn places(&self, rules: &Rules, mut visit: impl FnMut(Origin, &Value)) {
        let labels = self.labels(rules);
        labels.shown(self.body(), self.is_withheld(), |_, field, label| {
            if label != Label::Computed {
                visit(labels.origin(label), field);
            }
        });
    }

    pub(crate) fn text(&self, rules: &Rules) -> String {
        let body = match self.is_withheld() {
            true => Cow::Owned(self.labels(rules).only(self.body(), |label| label.is_shown(true))),
            false => Cow::Borrowed(self.body()),
        };
        prompt::observation(&prompt::Shown {
            id: self.event.id,
            source: &self.observe.source,
            origin: self.origin(),
            failed: self.observe.doubt == Some(Doubt::Failed),
            withheld: self.is_withheld(),
            body: &body,
        })
    }
}
