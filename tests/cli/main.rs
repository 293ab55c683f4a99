//! The `hearsay` binary, as scripts, hosts and operators use it.

mod apply;
mod commands;
mod ordinary_files;
mod policy;
mod support;
mod terminal;
