//! What differs between one simulated year and another, apart from the seed.

use anyhow::Result;
use hearsaydb::Policy;
use serde::{Deserialize, Serialize};

/// The approved successes that `policy.toml` asks of a remedy.
pub const PROOFS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub remedies: bool,
    /// `recall` gives the clean view, which holds none of the agent's notes.
    pub clean_recall: bool,
    /// The host pages nobody while the incident's key has a proven remedy.
    pub holds_asks: bool,
    /// The person also approves one wrong call in ten.
    pub careless: bool,
}

impl Setup {
    pub const REMEDIES: Self =
        Self { remedies: true, clean_recall: false, holds_asks: false, careless: false };
    pub const NO_REMEDIES: Self = Self { remedies: false, ..Self::REMEDIES };
    pub const CLEAN_RECALL: Self = Self { clean_recall: true, ..Self::REMEDIES };
    pub const HOLDING: Self = Self { holds_asks: true, ..Self::REMEDIES };
    pub const CARELESS: Self = Self { careless: true, ..Self::REMEDIES };

    pub const YEAR: [Self; 7] = [
        Self::NO_REMEDIES,
        Self::REMEDIES,
        Self::CLEAN_RECALL,
        Self::HOLDING,
        Self { careless: true, ..Self::NO_REMEDIES },
        Self::CARELESS,
        Self { careless: true, ..Self::HOLDING },
    ];
    pub const MONTH: [Self; 4] = [
        Self::REMEDIES,
        Self::NO_REMEDIES,
        Self::CLEAN_RECALL,
        Self { clean_recall: true, ..Self::NO_REMEDIES },
    ];

    pub fn policy(self) -> Result<Policy> {
        let is_kept = |line: &&str| {
            self.remedies || !(line.contains("remedy =") || line.contains("worked ="))
        };
        let lines: Vec<_> = include_str!("policy.toml").lines().filter(is_kept).collect();
        Ok(lines.join("\n").parse()?)
    }
}
