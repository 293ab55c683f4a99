//! The one place where a request becomes a call.

use super::{Engine, Executor};
use crate::model::{Failure, RefusalCode, Result, RunId, limits};
use crate::protocol::names::Names;
use crate::protocol::operations::Op;
use crate::protocol::{Request, Response};

impl Engine {
    pub(crate) fn execute(&self, request: Request, names: &mut Names) -> Result<Response> {
        match request.op {
            // A batch can be refused after it has written, so it shares its commit with nobody.
            Op::Batch(_) => self.write_alone(|executor| executor.execute(request, names)),
            _ => self.write(|executor| executor.execute(request, names)),
        }
    }
}

impl Executor<'_> {
    /// Adds what the request and its parts name to `names`.
    pub(crate) fn execute(&mut self, mut request: Request, names: &mut Names) -> Result<Response> {
        request.resolve(names);
        let name = request.name.take();
        let response = match request.request_id.take() {
            Some(id) => self.at_most_once(&id, request, names)?,
            None => self.perform(request, names)?,
        };
        give_name(names, name, &response);
        Ok(response)
    }

    pub(super) fn perform(&mut self, request: Request, names: &mut Names) -> Result<Response> {
        let run = request.run.map(|run| run.id(RefusalCode::UnknownRun).map(RunId)).transpose()?;
        let own = || run.ok_or_else(|| RefusalCode::Malformed.because("the request names no run"));
        Ok(match request.op {
            Op::Begin(begin) => Response::Begun(self.begin(run, begin)?),
            Op::Observe(observation) => Response::Observed(self.observe(own()?, observation)?),
            Op::Reveal(op) => Response::Revealed(self.reveal(own()?, &op.handle)?),
            Op::Claim(claim) => Response::Claimed(self.claim(own()?, claim)?),
            Op::Recall(query) => Response::Recalled(self.recall(own()?, &query)?),
            Op::Authorize(op) => {
                Response::Decided(self.authorize(own()?, &op.action, op.args.0?)?)
            }
            Op::Ground(op) => Response::Grounded(self.ground(own()?, &op.text)?),
            Op::Scratchpad(_) => Response::Scratchpad(self.scratchpad(own()?)?),
            Op::Compact(op) => Response::Compacted(self.compact(own()?, &op.summary)?),
            Op::Restart(_) => Response::Restarted(self.restart(own()?)?),
            Op::Conclude(op) => Response::Concluded(self.conclude(own()?, &op.text)?),
            Op::Close(_) => Response::Closed(self.close(own()?)?),
            Op::Batch(batch) => Response::Batch(self.batch(batch.requests, names)?),
        })
    }

    fn batch(&mut self, requests: Vec<Request>, names: &mut Names) -> Result<Vec<Response>> {
        limits::check("the batch", requests.len(), limits::BATCH, "requests")?;
        let mut replies = Vec::with_capacity(requests.len());
        for (number, request) in (1..).zip(requests) {
            let reply = match request.op {
                Op::Batch(_) => RefusalCode::Malformed.refuse("a batch cannot hold a batch"),
                _ => self.execute(request, names),
            };
            replies.push(reply.map_err(|failure| match failure {
                Failure::Refused(refusal) => {
                    refusal.reworded(|why| format!("request {number} of the batch: {why}")).into()
                }
                fault => fault,
            })?);
        }
        Ok(replies)
    }
}

/// If the request made nothing, its name stands for nothing, rather than for what it did before.
pub(super) fn give_name(names: &mut Names, name: Option<String>, response: &Response) {
    match (name, response.id()) {
        (Some(name), Some(id)) => names.insert(name, id),
        (Some(name), None) => names.remove(&name),
        (None, _) => None,
    };
}
