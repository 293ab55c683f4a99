//! `hearsay-server draft`: a first policy, from the tools that the servers list.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};
use hearsaydb::{Draft, Value};

use super::ServerArgs;
use super::catalog::Catalog;
use super::serve::with_servers;
use super::servers;

const NOTE: &str = "\
## Behind the gateway no run is clean, and the user's words are never seen. So use \"checked\" or
## \"approval\" where you would use \"clean-run\", and from = \"steered\" in place of \"trusted\".
";

pub fn draft(args: &ServerArgs) -> Result<()> {
    let servers = servers::load(&args.servers)?;
    let (catalog, failed) = with_servers(args.start_timeout, async |shared| {
        let gathered = shared.stop.run_until_cancelled(Catalog::gather(servers, shared)).await;
        gathered.context("interrupted")?
    })?;
    if !failed.is_empty() {
        let faults: Vec<_> = failed.values().map(super::log_line).collect();
        bail!("{}  help: set \"disabled\": true to draft without a server", faults.concat());
    }
    let mut draft = Draft::new();
    for tool in catalog.all(|offer| &offer.tools) {
        draft
            .definition(&tool)
            .with_context(|| format!("the tool {}", Value::from(&*tool.name)))?;
    }
    match write!(std::io::stdout(), "{NOTE}\n{draft}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
