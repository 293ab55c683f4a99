//! The commands that only read.

use std::time::SystemTime;

use hearsaydb::{LogFilter, Memory, Operator, Query, Recalled, Record, RunId, Value, json};
use serde::Serialize;

use crate::args;
use crate::fault::Fault;
use crate::term::{Report, Table, count, short_id, shorten, time};

const CELL: usize = 120;

pub fn recall(operator: &Operator, args: &args::Recall) -> Result<Report, Fault> {
    #[derive(Serialize)]
    struct Reply {
        #[serde(flatten)]
        recalled: Recalled,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        near: Vec<(String, String)>,
    }
    let query = Query::new(&args.service, &args.fault_family).limit(args.limit);
    let query = if args.clean { query.clean() } else { query };
    let recalled = operator.preview(&args.tenant, query.clone())?;
    if !recalled.claims.is_empty() {
        return Report::new(claim_table(&recalled.claims), Reply { recalled, near: Vec::new() });
    }
    let near = operator.near_keys(&args.tenant, query)?;
    let key =
        |service: &str, family: &str| format!("{} {}", Value::from(service), Value::from(family));
    let (asked, tenant) = (key(&args.service, &args.fault_family), Value::from(&*args.tenant));
    let mut text = format!("no claims under {asked} for the tenant {tenant}\n");
    text.extend(near.iter().map(|(service, family)| format!("  near: {}\n", key(service, family))));
    Report::new(text, Reply { recalled, near })
}

fn claim_table(claims: &[Memory]) -> Table<7> {
    let mut table = Table::new(["ID", "KEY", "KIND", "ORIGIN", "QUARANTINE", "TYPE", "FIELDS"]);
    for claim in claims {
        let reasons: Vec<&str> = claim.reasons().iter().map(|reason| reason.as_str()).collect();
        table.row([
            &short_id(claim.id()),
            &shorten(&format!("{} / {}", claim.service(), claim.fault_family()), CELL),
            &claim.kind(),
            &claim.origin(),
            &if reasons.is_empty() { "-".into() } else { reasons.join(", ") },
            &claim.claim_type(),
            &shorten(claim.fields_json(), CELL),
        ]);
    }
    table
}

fn record_table(records: &[Record]) -> Table<7> {
    let mut table = Table::new(["#", "ID", "TIME", "RUN", "KIND", "ORIGIN", "WHAT"]);
    for record in records {
        table.row([
            &record.position,
            &short_id(record.id),
            &time(record.time),
            &record.run.map_or("-".into(), short_id),
            &record.kind,
            &record.origin,
            &(flags(&record.flags) + &shorten(&record.summary, CELL)),
        ]);
    }
    table
}

/// Before the stored text, which could otherwise push them out of sight.
pub fn flags(flags: &[String]) -> String {
    if flags.is_empty() { String::new() } else { format!("[{}] ", flags.join(", ")) }
}

fn run_id(operator: &Operator, prefix: &str) -> Result<RunId, Fault> {
    Ok(operator.resolve(prefix)?.to_string().parse()?)
}

pub fn trace(operator: &Operator, run: &str, value: &str) -> Result<Report, Fault> {
    let mentions = operator.trace(run_id(operator, run)?, value)?;
    let mut table = Table::new(["STEP", "ID", "FROM", "ORIGIN", "WRITTEN", "WHERE"]);
    for m in &mentions {
        let from = if m.by_model { "model" } else { "outside" };
        table.row([
            &m.step,
            &short_id(m.id),
            &from,
            &m.origin,
            &shorten(&m.written, CELL),
            &m.place,
        ]);
    }
    let value = Value::from(value);
    let text = match mentions.first() {
        None => format!("{value} does not appear in this run"),
        Some(first) => {
            let cause =
                if first.by_model { ": a model wrote it, and nothing gave it first" } else { "" };
            format!(
                "{value} first appears at step {}, in {}{cause}\n\n{table}",
                first.step, first.place
            )
        }
    };
    Report::new(text, json!({"mentions": mentions}))
}

pub fn stats(operator: &Operator) -> Result<Report, Fault> {
    let stats = operator.stats()?;
    let mut table = Table::new(["WHAT", "COUNT"]);
    for (kind, number) in &stats.events {
        table.row([&format!("{kind} records"), number]);
    }
    table.row([&"open runs", &stats.open_runs]);
    table.row([&"clean claims", &stats.clean_claims]);
    table.row([&"quarantined claims", &stats.quarantined_claims]);
    table.row([&"bytes in the file", &stats.file_bytes.unwrap_or(0)]);
    Report::new(format!("{table}\nhead {}", stats.head), stats)
}

pub fn runs(operator: &Operator, open_only: bool, limit: usize) -> Result<Report, Fault> {
    let runs = operator.runs(open_only, limit)?;
    let mut table = Table::new(["ID", "BEGAN", "STATE", "ORIGIN", "PARENT", "TENANT", "USER"]);
    for run in &runs {
        let (state, parent) =
            (if run.open { "open" } else { "closed" }, run.parent.map_or("-".into(), short_id));
        let user = run.user.as_deref().unwrap_or("-");
        table.row([
            &short_id(run.id),
            &time(run.began),
            &state,
            &run.origin,
            &parent,
            &run.tenant,
            &user,
        ]);
    }
    Report::new(table, json!({"runs": runs}))
}

pub fn show(operator: &Operator, id: &str) -> Result<Report, Fault> {
    let record = operator.show(operator.resolve(id)?)?;
    let mut table = Table::new([record.kind.as_str(), &record.id.to_string()]);
    table.row([&"position", &record.position]);
    table.row([&"time", &time(record.time)]);
    record.run.iter().for_each(|run| table.row([&"run", run]));
    table.row([&"origin", &record.origin]);
    if !record.flags.is_empty() {
        table.row([&"flags", &record.flags.join(", ")]);
    }
    record
        .details
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| table.row([key, value]));
    Report::new(table, record)
}

pub fn log(operator: &Operator, args: &args::Log) -> Result<Report, Fault> {
    #[derive(Serialize)]
    struct Reply {
        records: Vec<Record>,
    }
    let mut filter = args
        .after
        .map_or(LogFilter::latest(args.limit), |after| LogFilter::after(after, args.limit));
    let since = args.since.and_then(|age| SystemTime::now().checked_sub(age));
    filter = since.into_iter().fold(filter, LogFilter::since);
    filter = args.kind.into_iter().fold(filter, LogFilter::kind);
    filter = args.origin.into_iter().fold(filter, LogFilter::origin);
    filter = args.source.iter().fold(filter, LogFilter::source);
    if let Some(run) = &args.run {
        filter = filter.run(run_id(operator, run)?);
    }
    let records = operator.log(filter)?;
    Report::new(record_table(&records), Reply { records })
}

pub fn review(operator: &Operator, limit: usize) -> Result<Report, Fault> {
    let review = operator.review(limit)?;
    let section = |number: usize, noun, table: String| {
        let more = if number == limit { " (the latest; raise --limit for more)" } else { "" };
        format!("{}{more}\n{}", count(number, noun), if number == 0 { "" } else { &table })
    };
    let claims =
        section(review.claims.len(), "quarantined claim", claim_table(&review.claims).to_string());
    let asks = section(
        review.approvals.len(),
        "pending approval",
        record_table(&review.approvals).to_string(),
    );
    Report::new(format!("{claims}\n{asks}"), review)
}
