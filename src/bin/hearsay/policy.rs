//! `hearsay policy`: checking, setting and showing a policy.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hearsaydb::{Operator, Policy, Store, json};

use crate::args::Cli;
use crate::fault::Fault;
use crate::term::{Report, count};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file; needs no store
    Check { file: PathBuf },
    /// Set the policy for runs that begin from now on
    Set {
        file: PathBuf,
        #[arg(long, default_value = "no reason given")]
        reason: String,
    },
    /// Print the store's policy
    Show,
}

pub fn run(command: &Command, cli: &Cli) -> Result<ExitCode, Fault> {
    let report = match command {
        Command::Check { file } => check(file)?,
        Command::Set { file, reason } => set(&cli.operator()?, file, reason)?,
        Command::Show => show(&cli.store()?)?,
    };
    report.print(cli.json)?;
    Ok(ExitCode::SUCCESS)
}

fn check(file: &Path) -> Result<Report, Fault> {
    let policy = Policy::load(file)?;
    Report::new(format!("ok: {}", describe(&policy)), json!({"policy": policy.hash()}))
}

fn set(operator: &Operator, file: &Path, reason: &str) -> Result<Report, Fault> {
    let policy = Policy::load(file)?;
    let id = operator.set_policy(&policy, reason)?;
    Report::new(
        format!("new runs get {}", describe(&policy)),
        json!({"id": id, "policy": policy.hash()}),
    )
}

fn show(store: &Store) -> Result<Report, Fault> {
    let policy = store.policy()?;
    Report::new(policy.text(), json!({"hash": policy.hash(), "text": policy.text()}))
}

pub fn describe(policy: &Policy) -> String {
    let (sources, actions) =
        (count(policy.sources().count(), "source"), count(policy.actions().count(), "action"));
    let claims = count(policy.claim_types().count(), "claim type");
    format!("the policy {:.12} ({sources}, {claims}, {actions})", policy.hash())
}
