//! Each rule of DESIGN.md, in tests that carry its name.

mod acting;
mod claiming;
mod cleaning_up;
mod comparing;
mod conditions;
mod echoes;
mod explaining;
mod format;
mod long_runs;
mod observing;
mod policy_file;
mod recalling;
mod requests;
mod sizes;
mod tokens;
mod transactions;
mod typed_fields;
mod values;
mod world;
