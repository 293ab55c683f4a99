//! Each rule of DESIGN.md, in tests that carry its name.

mod acting;
mod claiming;
mod cleaning_up;
mod comparing;
mod conditions;
mod curating;
mod echoes;
mod keys;
mod on_call;
mod proofs;
mod spending;
mod track_record;
mod whose_words;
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
