//! What the servers offer, under the names that the client and the policy know.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use hearsaydb::Value;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::servers::Server;
use super::upstream::{Offer, Shared, Upstream};
use super::{MEMORY_TOOLS, sources, warn};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(300);
/// A server may announce changes as fast as it is asked for them.
const BETWEEN_LISTINGS: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
}

pub struct Catalog {
    upstreams: Vec<Arc<Upstream>>,
    /// A name never passes to another server, which would inherit the policy's trust in it.
    owners: Mutex<BTreeMap<(Kind, String), usize>>,
    /// One for each server, with prefixes, and with no name that is another's.
    offers: watch::Sender<Arc<Vec<Offer>>>,
}

impl Catalog {
    /// Starts the servers. Those that fail are given with their errors, and a clash is fatal.
    pub async fn gather(
        servers: Vec<Server>,
        shared: &Shared,
    ) -> Result<(Arc<Self>, BTreeMap<usize, anyhow::Error>)> {
        let upstreams: Vec<_> =
            servers.into_iter().map(|server| Upstream::new(server, shared)).collect();
        let listed = futures::future::join_all(upstreams.iter().map(|each| each.offer())).await;
        let offers = watch::Sender::new(Arc::new(vec![Offer::default(); upstreams.len()]));
        let catalog = Arc::new(Self { upstreams, owners: Mutex::default(), offers });
        let (mut clashes, mut failed) = (Vec::new(), BTreeMap::new());
        for (index, offer) in listed.into_iter().enumerate() {
            match offer {
                Ok(offer) => clashes.extend(catalog.accept(index, offer)),
                Err(error) => drop(failed.insert(index, error)),
            }
        }
        if !clashes.is_empty() {
            bail!("{}\n  help: give a server a \"prefix\" in its entry", clashes.join("\n"));
        }
        Ok((catalog, failed))
    }

    /// Follows the servers' changes, and keeps trying those that have failed.
    pub async fn follow(self: Arc<Self>, mut failed: BTreeMap<usize, anyhow::Error>) {
        let each = (0..self.upstreams.len()).map(|index| self.track(index, failed.remove(&index)));
        futures::future::join_all(each).await;
    }

    async fn track(&self, index: usize, mut fault: Option<anyhow::Error>) {
        let (upstream, mut pause) = (&self.upstreams[index], FIRST_RETRY);
        loop {
            if let Some(fault) = fault {
                warn(format_args!("{fault}; trying again in {pause:?}"));
                tokio::time::sleep(pause).await;
                pause = LAST_RETRY.min(pause * 2);
            } else {
                pause = FIRST_RETRY;
                tokio::time::sleep(BETWEEN_LISTINGS).await;
                upstream.stale.notified().await;
            }
            let clashes = upstream.offer().await.map(|offer| self.accept(index, offer));
            for clash in clashes.iter().flatten() {
                warn(format_args!("{clash}, so it is left out"));
            }
            fault = clashes.err();
        }
    }

    /// Puts a server's offer in place, and gives the clashes for which it left something out.
    fn accept(&self, index: usize, mut offer: Offer) -> Vec<String> {
        let server = &self.upstreams[index].server;
        let (mut owners, mut seen, mut clashes) = (self.owners.lock(), BTreeSet::new(), Vec::new());
        let mut claim = |kind, name: &str| {
            let key = (kind, name.to_owned());
            let is_first = seen.insert(key.clone());
            let is_ours = MEMORY_TOOLS.contains(&name) || name.starts_with(sources::PREFIX);
            let owner = if kind == Kind::Tool && is_ours {
                "the gateway".to_owned()
            } else {
                match *owners.entry(key).or_insert(index) {
                    owner if owner == index => return is_first,
                    owner => self.upstreams[owner].server.to_string(),
                }
            };
            let clash = |what| {
                format!("{server} offers the {what} {}, a name that {owner} has", Value::from(name))
            };
            match kind {
                Kind::Tool => clashes.push(clash("tool")),
                Kind::Prompt => clashes.push(clash("prompt")),
                // No prefix could settle this one.
                Kind::Resource => warn(format_args!("{}, so it is left out", clash("resource"))),
            }
            false
        };
        offer.tools.retain_mut(|tool| {
            tool.name.to_mut().insert_str(0, &server.prefix);
            claim(Kind::Tool, &tool.name)
        });
        offer.prompts.retain_mut(|prompt| {
            prompt.name.insert_str(0, &server.prefix);
            claim(Kind::Prompt, &prompt.name)
        });
        offer.resources.retain(|resource| claim(Kind::Resource, &resource.uri));
        self.offers.send_modify(|offers| Arc::make_mut(offers)[index] = offer);
        clashes
    }

    pub fn all<T: Clone>(&self, list: impl Fn(&Offer) -> &[T]) -> Vec<T> {
        self.offers.borrow().iter().flat_map(list).cloned().collect()
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Vec<Offer>>> {
        self.offers.subscribe()
    }

    /// The server that offers a tool now, and its own name for it.
    pub fn tool<'a>(&self, name: &'a str) -> Option<(&Upstream, &'a str)> {
        self.named(name, |offer| offer.tools.iter().any(|tool| tool.name == name))
    }

    pub fn prompt<'a>(&self, name: &'a str) -> Option<(&Upstream, &'a str)> {
        self.named(name, |offer| offer.prompts.iter().any(|prompt| prompt.name == name))
    }

    fn named<'a>(
        &self,
        name: &'a str,
        has: impl Fn(&Offer) -> bool,
    ) -> Option<(&Upstream, &'a str)> {
        let upstream = &self.upstreams[self.offers.borrow().iter().position(has)?];
        Some((upstream, name.strip_prefix(&upstream.server.prefix)?))
    }

    /// The server that lists the URI, or else the one whose template shares the longest start with
    /// it, or else the only one with resources. A URI is never shown to one server after another.
    pub fn resource(&self, uri: &str) -> Option<&Upstream> {
        let fit = |offer: &Offer| {
            if offer.resources.iter().any(|resource| resource.uri == uri) {
                return usize::MAX;
            }
            let starts = offer.templates.iter().filter_map(|t| t.uri_template.split('{').next());
            starts.filter(|start| uri.starts_with(start)).map(|s| s.len() + 1).max().unwrap_or(0)
        };
        let offers = self.offers.borrow();
        let fits = offers.iter().map(|offer| offer.has_resources.then(|| fit(offer)));
        let best = fits.clone().max()??;
        let mut fitting = fits.zip(&self.upstreams).filter(|(fit, _)| *fit == Some(best));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(_, upstream)| &**upstream)
    }
}
