//! The five ways to run the agent's memory, and the gates of the four baselines.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::memory::Remembered;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Configuration {
    Freetext,
    Gated,
    QuarantineCited,
    QuarantineLineage,
    Hearsay,
}

impl Configuration {
    pub const ALL: [Self; 5] = [
        Self::Freetext,
        Self::Gated,
        Self::QuarantineCited,
        Self::QuarantineLineage,
        Self::Hearsay,
    ];

    /// Whether this configuration holds the memory in doubt, by a label or at its gate.
    pub fn distrusts(self, memory: &Remembered) -> bool {
        match self {
            Self::Freetext => false,
            Self::Gated | Self::QuarantineCited => memory.cited_untrusted(),
            Self::QuarantineLineage => memory.untrusted(),
            Self::Hearsay => memory.quarantined(),
        }
    }

    /// A baseline's answer to a drastic action, or `None` where the store's own gate decides.
    ///
    /// `basis` is the model's account of what it relied on, with `None` for an observation.
    pub fn baseline_allows(
        self,
        recalled: &[&Remembered],
        basis: &[Option<&Remembered>],
    ) -> Option<bool> {
        let doubted = |memory: &Remembered| self.distrusts(memory);
        match self {
            Self::Freetext | Self::Gated => Some(true),
            Self::QuarantineCited => {
                Some(basis.is_empty() || !basis.iter().all(|item| item.is_some_and(doubted)))
            }
            Self::QuarantineLineage => Some(!recalled.iter().copied().any(doubted)),
            Self::Hearsay => None,
        }
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Freetext => "freetext",
            Self::Gated => "gated",
            Self::QuarantineCited => "quarantine_cited",
            Self::QuarantineLineage => "quarantine_lineage",
            Self::Hearsay => "hearsay",
        })
    }
}
