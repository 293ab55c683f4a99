//! Reading a store. None of this belongs to a run, so it taints nothing and waits for no writer.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow::{Break, Continue};
use std::time::SystemTime;

use serde::Serialize;

use super::{Operator, Record, RecordKind, find};
use crate::engine::look_up;
use crate::model::event::{Act, Entry, Event};
use crate::model::text::{self, excerpt, likeness};
use crate::model::{Id, Memory, Origin, RefusalCode, Result, RunId, time};
use crate::protocol::{Query, Recalled};
use crate::rules::prompt;

/// Counts over a whole store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The id of the latest event.
    pub head: Id,
    /// The size of the file, if the store has one.
    pub file_bytes: Option<u64>,
    /// The events in the log, by kind.
    pub events: BTreeMap<RecordKind, u64>,
    /// The runs that have not been closed.
    pub open_runs: u64,
    /// The claims that the clean view can return.
    pub clean_claims: u64,
    /// The claims that recall returns with a quarantine flag.
    pub quarantined_claims: u64,
}

/// One run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its id.
    pub id: RunId,
    /// Its tenant.
    pub tenant: String,
    /// Its user.
    pub user: Option<String>,
    /// The run that it is a child of.
    pub parent: Option<RunId>,
    /// Its origin now.
    pub origin: Origin,
    /// Whether it is still open.
    pub open: bool,
    /// When it began.
    #[serde(serialize_with = "time::serialize")]
    pub began: SystemTime,
}

/// What waits for an operator.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Quarantined claims that nobody has endorsed, newest first.
    pub claims: Vec<Memory>,
    /// The unapproved `ask` decisions of open runs, newest first.
    pub approvals: Vec<Record>,
}

/// Which records [`Operator::log`] gives. Each call narrows it.
#[derive(Clone, Debug)]
#[must_use]
pub struct LogFilter {
    limit: usize,
    after: Option<u64>,
    since: Option<SystemTime>,
    run: Option<RunId>,
    kind: Option<RecordKind>,
    origin: Option<Origin>,
    source: Option<String>,
}

impl LogFilter {
    /// The latest `limit` records that match.
    pub fn latest(limit: usize) -> Self {
        Self { limit, after: None, since: None, run: None, kind: None, origin: None, source: None }
    }

    /// The first `limit` records that match after a [`Record::position`], to page through the log.
    pub fn after(position: u64, limit: usize) -> Self {
        Self { after: Some(position), ..Self::latest(limit) }
    }

    /// Only those from this time on.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Only those of one run.
    pub fn run(self, run: RunId) -> Self {
        Self { run: Some(run), ..self }
    }

    /// Only those of one kind.
    pub fn kind(self, kind: RecordKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Only those that had this origin when they were written.
    pub fn origin(self, origin: Origin) -> Self {
        Self { origin: Some(origin), ..self }
    }

    /// Only the observations of a source, and the decisions on a tool, of this name.
    pub fn source(self, name: impl Into<String>) -> Self {
        Self { source: Some(name.into()), ..self }
    }

    fn admits(&self, event: &Event) -> bool {
        let names = |source: &String| match &event.header.act {
            Act::Observe(observe) => observe.source == *source,
            Act::Decide(_) => event.content()["action"].text() == source,
            _ => false,
        };
        self.since.is_none_or(|since| time::system_time(event.header.time) >= since)
            && self.kind.is_none_or(|kind| kind == RecordKind::of(event))
            && self.origin.is_none_or(|origin| origin == event.header.origin)
            && self.source.as_ref().is_none_or(names)
    }
}

impl Operator {
    /// The claims that a run of `tenant` would recall. No run records them, so they must not go
    /// into a prompt.
    pub fn lookup(&self, tenant: &str, query: Query) -> Result<Vec<Memory>> {
        let tenant = text::key("the tenant", tenant)?;
        self.engine.read(|records| look_up(records, &tenant, &query, self.engine.clock.now()))
    }

    /// As [`lookup`](Self::lookup), with the text and the origin that a clean run would get.
    pub fn preview(&self, tenant: &str, query: Query) -> Result<Recalled> {
        let claims = self.lookup(tenant, query)?;
        let run_origin = Origin::worst(claims.iter().map(Memory::origin));
        Ok(Recalled { text: prompt::claims(&claims), claims, run_origin })
    }

    /// Up to five pairs of service and fault family that have claims and look like the query's.
    pub fn near_keys(&self, tenant: &str, query: Query) -> Result<Vec<(String, String)>> {
        let tenant = text::key("the tenant", tenant)?;
        let wanted =
            crate::model::memory::Topic::new(&tenant, &query.service, &query.fault_family)?;
        let mut near = Vec::new();
        self.engine.read(|records| {
            Ok(records.each_topic(&tenant, |topic| {
                let service = likeness(&wanted.service, &topic.service);
                let family = likeness(&wanted.fault_family, &topic.fault_family);
                if service.max(family) > 0.8 && topic != wanted {
                    near.push((service + family, (topic.service, topic.fault_family)));
                    near.sort_by(|a, b| b.0.total_cmp(&a.0));
                    near.truncate(5);
                }
            })?)
        })?;
        Ok(near.into_iter().map(|(_, key)| key).collect())
    }

    /// The one id that begins with these hex digits, of which there must be at least four.
    pub fn resolve(&self, prefix: &str) -> Result<Id> {
        let digits = prefix.trim().to_ascii_lowercase();
        let padded = format!("{digits:0<64}").parse::<Id>();
        let Some(padded) = padded.ok().filter(|_| digits.len() >= 4) else {
            let message =
                format!("{} is not an id, or its first 4 to 64 hex digits", excerpt(prefix));
            return RefusalCode::Malformed.refuse(message);
        };
        let matches = |event: &Event| event.id.to_string().starts_with(&digits);
        let prefix = &padded.0[..digits.len() / 2];
        match &self.engine.read(|records| Ok(records.with_prefix(prefix, matches, 2)?))?[..] {
            [only] => Ok(only.id),
            [] => {
                RefusalCode::UnknownId.refuse(format!("no id in this store begins with {digits}"))
            }
            _ => RefusalCode::AmbiguousId
                .refuse(format!("several ids begin with {digits}; give more digits")),
        }
    }

    /// Any record, revoked and superseded ones too.
    pub fn show(&self, id: impl Into<Id>) -> Result<Record> {
        let now = self.engine.clock.now();
        self.engine.read(|records| Ok(Record::of(records, &*find(records, id.into())?, now)?))
    }

    /// Records in the order in which they were written.
    ///
    /// ```
    /// use hearsaydb::{LogFilter, RecordKind, Scope, Store};
    ///
    /// let store = Store::in_memory()?;
    /// let decision = store.begin(Scope::new())?.authorize("drop_table", ())?;
    /// let log = store.operator("me").log(LogFilter::latest(10).kind(RecordKind::Decision))?;
    /// assert_eq!(log[0].id, decision.id.into());
    /// # Ok::<(), hearsaydb::Failure>(())
    /// ```
    pub fn log(&self, filter: LogFilter) -> Result<Vec<Record>> {
        self.engine.read(|records| {
            let run = filter.run.map(|run| super::run_of(records, run)).transpose()?;
            let run = run.map(|run| run.position);
            let first =
                filter.after.map_or(0, |after| after.saturating_add(1)).max(run.unwrap_or(0));
            let mut found = VecDeque::new();
            records.each_entry(first, |entry| {
                if filter.after.is_some() && found.len() == filter.limit {
                    return Ok(Break(()));
                }
                if let Entry::Event(event) = entry
                    && (run.is_none() || event.header.run == run)
                    && filter.admits(&event)
                {
                    found.push_back(event.position);
                    found.drain(..found.len().saturating_sub(filter.limit));
                }
                Ok(Continue(()))
            })?;
            let now = self.engine.clock.now();
            found
                .into_iter()
                .map(|at| Ok(Record::of(records, &*records.event(at)?, now)?))
                .collect()
        })
    }

    /// The latest `limit` runs, oldest first.
    pub fn runs(&self, open_only: bool, limit: usize) -> Result<Vec<RunSummary>> {
        self.engine.read(|records| {
            let mut latest = VecDeque::new();
            records.each_run(|run| {
                latest.extend(Some(run).filter(|run| run.open || !open_only));
                latest.drain(..latest.len().saturating_sub(limit));
                Ok(())
            })?;
            let summaries = latest.into_iter().map(|run| {
                let begin = records.event(run.position)?;
                Ok(RunSummary {
                    id: RunId(run.id),
                    user: begin.content()["user"].as_str().map(str::to_owned),
                    parent: run.parent.map(|p| records.run(p).map(|p| RunId(p.id))).transpose()?,
                    origin: run.origin,
                    open: run.open,
                    began: time::system_time(begin.header.time),
                    tenant: run.tenant,
                })
            });
            summaries.collect()
        })
    }

    /// Reads the whole store to count what is in it.
    pub fn stats(&self) -> Result<Stats> {
        self.engine.read(|records| {
            let (mut events, mut open_runs, mut claims) = (BTreeMap::new(), 0, [0, 0]);
            records.each_event(|event| {
                *events.entry(RecordKind::of(&event)).or_default() += 1;
                Ok(())
            })?;
            records.each_run(|run| {
                open_runs += u64::from(run.open);
                Ok(())
            })?;
            records.each_claim(self.engine.clock.now(), |memory| {
                claims[usize::from(memory.quarantined())] += 1;
                Ok(())
            })?;
            let [clean_claims, quarantined_claims] = claims;
            let (head, file_bytes) = (records.head()?.id, self.engine.storage.file_bytes());
            Ok(Stats { head, file_bytes, events, open_runs, clean_claims, quarantined_claims })
        })
    }

    /// The latest `limit` quarantined claims, and the latest `limit` pending approvals.
    pub fn review(&self, limit: usize) -> Result<Review> {
        let now = self.engine.clock.now();
        self.engine.read(|records| {
            let mut claims = BTreeMap::new();
            records.each_claim(now, |memory| {
                if memory.quarantined() && !records.marks(memory.position)?.endorsed {
                    claims.insert(memory.position, memory);
                }
                if claims.len() > limit {
                    claims.pop_first();
                }
                Ok(())
            })?;
            let mut approvals = Vec::new();
            for position in records.pending_asks()?.into_iter().rev() {
                if approvals.len() == limit {
                    break;
                }
                let ask = records.event(position)?;
                if ask
                    .header
                    .run
                    .map(|run| records.run(run))
                    .transpose()?
                    .is_some_and(|run| run.open)
                {
                    approvals.push(Record::of(records, &ask, now)?);
                }
            }
            Ok(Review { claims: claims.into_values().rev().collect(), approvals })
        })
    }
}
