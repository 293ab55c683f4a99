//! Versions of a document, and which change may make which claim stale (rule 7).

use super::origin::{Label, Labels};
use crate::model::value::Path;
use crate::model::{Id, Origin, Value};

/// One version of one document, as hashes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    pub document: Id,
    trusted_fields: Id,
    all_fields: Id,
}

impl Version {
    /// The version, and the origin of the field that says which document it is.
    pub(crate) fn of(
        tenant: &str,
        source: &str,
        identifier: &Path,
        labels: Labels<'_>,
        body: &Value,
    ) -> Option<(Self, Origin)> {
        let (name, label) = labels.field(body, identifier)?;
        let digest = |keep| hash(&labels.only(body, keep));
        let version = Self {
            document: hash(&Value::from_iter([tenant, source, name.scalar_text()?])),
            trusted_fields: digest(|label| label == Label::Trusted),
            all_fields: digest(|label| label != Label::Computed),
        };
        Some((version, labels.origin(label)))
    }

    /// The part of the document whose change matters to a claim of this origin. An outsider can
    /// edit the untrusted fields at will, so those outdate untrusted claims only.
    pub(crate) fn digest_for(&self, claim: Origin) -> Id {
        if claim == Origin::Untrusted { self.all_fields } else { self.trusted_fields }
    }

    pub(crate) fn to_value(self) -> Value {
        [self.document, self.trusted_fields, self.all_fields].iter().map(Id::to_string).collect()
    }

    /// The versions that an observation is, or that a claim rests on.
    pub(crate) fn listed_in(content: &Value) -> impl Iterator<Item = Self> {
        content["documents"].items().iter().filter_map(|listed| {
            let id = |index: usize| listed.items().get(index)?.text().parse().ok();
            Some(Self { document: id(0)?, trusted_fields: id(1)?, all_fields: id(2)? })
        })
    }
}

pub(crate) fn hash(value: &Value) -> Id {
    Id(blake3::hash(value.to_json().as_bytes()).into())
}
