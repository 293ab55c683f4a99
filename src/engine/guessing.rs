//! Making a call on a server in few round trips: with guessed reads, and again if one was wrong.

use super::cache::Attempt;
use super::{Ahead, Cache, Executor};
use crate::ledger::Records;
use crate::model::Result;
use crate::protocol::names::Names;
use crate::protocol::{Request, Response};

/// After so many, each read waits for its own answer.
const ATTEMPTS: usize = 6;

/// For work that only reads.
pub(super) fn read<T>(
    records: Records<'_>,
    cache: &mut Cache,
    mut work: impl FnMut(&mut Cache) -> Result<T>,
) -> Result<T> {
    if let Some(remote) = records.remote() {
        for _ in 0..ATTEMPTS {
            remote.guess();
            let result = work(cache);
            match remote.settle()? {
                Some(wrong) => cache.retract(&wrong),
                None => return result,
            }
        }
    }
    work(cache)
}

impl Executor<'_> {
    pub(super) fn execute_guessing(
        &mut self,
        request: Request,
        names: &mut Names,
        mut ahead: Ahead,
    ) -> Result<Response> {
        if self.ledger.records().remote().is_none() {
            return self.execute(request, names, ahead);
        }
        let given = request.parts().iter().chain([&request]).filter_map(|part| part.name.as_ref());
        let before = Vec::from_iter(given.map(|name| (name, names.get(name).copied())));
        for _ in 0..ATTEMPTS {
            self.ledger.flush()?.remote().into_iter().for_each(|remote| remote.guess());
            self.cache.attempt = Some(Attempt::default());
            let result = self.execute(request.clone(), names, std::mem::take(&mut ahead));
            let Some(wrong) = self.ledger.records().remote().map_or(Ok(None), |r| r.settle())?
            else {
                if result.is_ok() {
                    self.cache.confirm(self.ledger.records())?;
                }
                self.cache.attempt = None;
                return result;
            };
            self.ledger.rewind()?;
            self.cache.retract(&wrong);
            for (name, id) in &before {
                match id {
                    Some(id) => names.insert(name.to_string(), *id),
                    None => names.remove(*name),
                };
            }
        }
        self.execute(request.clone(), names, Ahead::Nothing)
    }
}
