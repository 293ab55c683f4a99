//! The rules, as pure functions of what was loaded first: nothing here does I/O or reads a clock.

pub(crate) mod approvals;
pub(crate) mod attempts;
pub(crate) mod carrying;
pub(crate) mod characters;
pub(crate) mod claim;
mod decimals;
pub(crate) mod document;
mod edges;
pub(crate) mod gate;
pub(crate) mod keys;
mod links;
pub(crate) mod mentions;
mod numbers;
pub(crate) mod numeral;
pub(crate) mod observing;
pub(crate) mod origin;
pub(crate) mod places;
pub(crate) mod prompt;
pub(crate) mod recall;
pub(crate) mod remedies;
pub(crate) mod retries;
pub(crate) mod revocation;
pub(crate) mod runs;
pub(crate) mod seen;
mod spelling;
pub(crate) mod tokens;
mod trust;
