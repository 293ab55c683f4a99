//! The `hearsay-server` command: the parts of HearsayDB that speak a network protocol.
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod console;
mod store;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Serves a HearsayDB store to agents and to people.
#[derive(Parser)]
#[command(name = "hearsay-server", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the web console: approvals, review, memory, runs and lineage
    Console(console::Args),
}

fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Console(args) => console::run(args),
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(fault) => {
            eprintln!("error: {}", hearsaydb::cli::plain_lines(&format!("{fault:#}")));
            ExitCode::FAILURE
        }
    }
}
