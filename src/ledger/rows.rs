//! The rows of the state table.
//!
//! Every index row is a function of one event and its [`Marks`]. So changing a mark, erasing an
//! event and pruning it all come down to removing its old rows and adding its new ones, and
//! replaying the log rebuilds the table byte for byte.

use serde::{Deserialize, Serialize};

use super::claims;
use super::keys::{self, Key};
use crate::model::event::{Act, Event, Position, Subject, Uses};
use crate::model::{Error, Id, Origin, Verdict};
use crate::rules::document::Version;
use crate::storage::codec;

/// The state of a run: the one row that is rewritten as the run goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunRow {
    pub position: Position,
    pub id: Id,
    pub tenant: String,
    pub policy: Id,
    /// The first run of its children and restarts, which share one count of uses.
    pub family: Position,
    pub parent: Option<Position>,
    pub origin: Origin,
    pub open: bool,
    /// An ungrounded amount or identifier fails it.
    pub strict: bool,
    pub failed: bool,
    pub last: Position,
    /// The latest revocation or erasure that reached it.
    pub revoked_at: Option<Position>,
}

/// What later events have done to an event. Most events have no marks, and then no row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub revoked: bool,
    /// Its run had seen something that has since been revoked.
    pub reached: bool,
    pub erased: bool,
    pub stale: bool,
    pub endorsed: bool,
    /// An `ask` that was approved, or an `allow` that an observation has named.
    pub answered: bool,
    /// The number of unrevoked claims that supersede it.
    pub superseded: u32,
}

impl Marks {
    /// Whether it is for the operator's eyes only.
    pub(crate) fn is_hidden(&self) -> bool {
        self.revoked || self.superseded > 0
    }
}

pub(super) type Row = (Key, Vec<u8>);

pub(super) fn of(event: &Event, marks: Marks) -> Result<Vec<Row>, Error> {
    let Event { position, header, .. } = event;
    let own = |key: Key| (key.number(*position), Vec::new());
    let mut rows = Vec::with_capacity(4);
    rows.push(own(keys::ids(&event.id.0)));
    rows.extend(event.draws_on().into_iter().map(|item| own(keys::edges(item))));
    if marks != Marks::default() {
        rows.push((keys::marks(*position), codec::encode(&marks)?));
    }
    match &header.act {
        Act::Policy { hash } => rows.push(own(keys::policies(*hash))),
        Act::Begin { start, .. } => rows.extend(start.elder().map(keys::offspring).map(own)),
        Act::Observe(observe) => {
            rows.push(own(keys::observations(&observe.source)));
            if !marks.revoked && !marks.reached {
                rows.extend(versions(event));
            }
        }
        Act::Claim(_) | Act::Endorse { .. } if !marks.revoked => claim(event, marks, &mut rows),
        Act::Decide(decide) => {
            if decide.verdict == Verdict::Ask && !marks.answered && !event.is_erased() {
                rows.push(own(keys::pending_asks()));
            }
            if let Some(Uses { family, action, most }) = &decide.uses {
                let targets = event.content()["targets"].items();
                let targets = targets.iter().map(|target| target.text().parse().ok());
                let unknown = vec![None; if event.is_erased() { usize::from(*most) } else { 0 }];
                for (index, target) in targets.chain(unknown).enumerate() {
                    rows.push(own(keys::uses(*family, action, target).number(index as u64)));
                }
            }
        }
        Act::Revoke(Subject::Source(source)) => rows.push(own(keys::source_revocations(source))),
        _ => {}
    }
    Ok(rows)
}

/// A row for each origin of claim that this observation may outdate.
fn versions(event: &Event) -> impl Iterator<Item = Row> {
    let named_by = event.content()["document_origin"].text();
    Version::listed_in(event.content()).flat_map(move |version| {
        Origin::ALL.into_iter().skip_while(move |origin| origin.as_str() != named_by).map(
            move |origin| {
                let key = keys::versions(version.document, origin).number(!event.position);
                (key, version.digest_for(origin).0.to_vec())
            },
        )
    })
}

fn claim(event: &Event, marks: Marks, rows: &mut Vec<Row>) {
    if !marks.is_hidden() {
        rows.extend(claims::row(event, marks));
    }
    // A superseded claim comes back if its successor is revoked, so it must still grow stale.
    if !marks.stale && event.filing().is_some_and(|filing| !filing.stale) {
        let origin = event.header.origin;
        rows.extend(Version::listed_in(event.content()).map(|version| {
            let key = keys::citations(version.document, origin).digest(version.digest_for(origin));
            (key.number(event.position), Vec::new())
        }));
    }
}
