//! The rules, as pure functions: nothing here does I/O or reads a clock.

pub(crate) mod characters;
pub(crate) mod claim;
mod conditions;
pub(crate) mod document;
mod edges;
pub(crate) mod gate;
mod links;
pub(crate) mod mentions;
mod numbers;
pub(crate) mod numeral;
pub(crate) mod origin;
pub(crate) mod places;
pub(crate) mod prompt;
mod spelling;
pub(crate) mod tokens;
