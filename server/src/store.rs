//! The arguments that say which store to serve.

use std::path::PathBuf;
use std::time::Duration;

use hearsaydb::{ErrorKind, Failure, Options, Store};

#[derive(clap::Args)]
pub struct StoreArgs {
    /// The store
    #[arg(long, value_name = "STORE", env = "HEARSAY_DB", hide_env_values = true)]
    db: PathBuf,
    /// Who acts, for the log [default: your login name]
    #[arg(long, value_name = "NAME", env = "HEARSAY_OPERATOR")]
    by: Option<String>,
    /// How long to wait for another process that holds the store, such as 2s [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = hearsaydb::cli::duration)]
    wait: Option<Duration>,
}

impl StoreArgs {
    pub fn open(&self, mut options: Options) -> anyhow::Result<Store> {
        if let Some(limit) = self.wait {
            options = options.wait(limit);
        }
        match options.open(&self.db) {
            Err(Failure::Error(error)) if error.kind() == ErrorKind::NotFound => {
                anyhow::bail!("{error}; `hearsay init` creates one")
            }
            opened => Ok(opened?),
        }
    }

    pub fn operator_name(&self) -> String {
        hearsaydb::cli::operator_name(self.by.as_deref())
    }
}
