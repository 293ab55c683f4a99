//! `hearsay apply`: one JSON request a line in, one reply a line out.

mod request;

use std::path::Path;
use std::process::ExitCode;

use hearsaydb::{
    Call, Claim, EvidenceHash, Id, Observation, Origin, Query, Refusal, RefusalCode, Run, RunId,
    Scope, Scratchpad, Store, Value, json,
};
use serde::Serialize;

use crate::fault::Fault;
use crate::input;
use crate::term::{self, success};
use request::{Names, Request};

/// A reply as JSON, and the id that `as` names.
type Answer = Result<(String, Option<Id>), Fault>;
type Op = fn(&Store, &Request<'_>) -> Answer;

/// Each op, with the fields that it takes besides `op` and `as`.
const OPS: [(&str, (&[&str], Op)); 12] = [
    (
        "begin",
        (
            &[
                "tenant",
                "user",
                "tools",
                "resources",
                "constraints",
                "fail_on_ungrounded",
                "parent",
                "evidence",
            ],
            begin,
        ),
    ),
    ("observe", (&["run", "source", "args", "body", "error", "show", "decision"], observe)),
    ("reveal", (&["run", "handle"], reveal)),
    (
        "claim",
        (&["run", "service", "fault_family", "type", "fields", "evidence", "supersedes"], claim),
    ),
    ("recall", (&["run", "service", "fault_family", "view", "limit"], recall)),
    ("authorize", (&["run", "action", "args"], authorize)),
    ("ground", (&["run", "text"], ground)),
    ("scratchpad", (&["run"], scratchpad)),
    ("compact", (&["run", "summary"], compact)),
    ("restart", (&["run"], restart)),
    ("conclude", (&["run", "text"], conclude)),
    ("close", (&["run"], close)),
];

pub fn run(store: Store, file: &Path) -> Result<ExitCode, Fault> {
    let mut reader = input::open(file)?;
    let (mut names, mut status) = (Names::new(), ExitCode::SUCCESS);
    while let Some(line) = input::next_line(&mut reader)? {
        if line.as_ref().is_ok_and(|line| line.trim_start_matches('\u{feff}').trim().is_empty()) {
            continue;
        }
        match line.and_then(|line| answer(&store, &mut names, &parse(&line)?)) {
            Ok(reply) => term::print_lines(&reply)?,
            Err(fault) => {
                status = ExitCode::FAILURE;
                term::print_json(&fault.to_json())?;
            }
        }
    }
    Ok(status)
}

fn parse(line: &str) -> Result<Value, Fault> {
    line.parse().map_err(|refusal: Refusal| match refusal.code() {
        RefusalCode::Malformed => {
            Fault::new(format!("{refusal}; write one JSON object on each line"))
        }
        _ => refusal.into(),
    })
}

fn answer(store: &Store, names: &mut Names, fields: &Value) -> Result<String, Fault> {
    let request = Request::new(fields, names)?;
    let name = request.optional("as", Request::text)?.map(str::to_owned);
    let answer = request.word("op", &OPS).and_then(|(keys, op)| {
        request.check_keys(keys)?;
        op(store, &request)
    });
    if let Some(name) = name {
        // After a refusal the name stands for nothing, rather than for whatever it did before.
        match &answer {
            Ok((_, Some(id))) => names.insert(name, *id),
            _ => names.remove(&name),
        };
    }
    answer.map(|(reply, _)| reply)
}

fn resume(store: &Store, request: &Request<'_>, key: &str) -> Result<Run, Fault> {
    Ok(store.resume(request.id(key, RefusalCode::UnknownRun)?)?)
}

fn begin(store: &Store, request: &Request<'_>) -> Answer {
    let mut scope = Scope::new();
    if let Some(tenant) = request.optional("tenant", Request::text)? {
        scope = scope.tenant(tenant);
    }
    if let Some(user) = request.optional("user", Request::text)? {
        scope = scope.user(user);
    }
    if let Some(tools) = request.optional("tools", Request::texts)? {
        scope = scope.tools(tools);
    }
    for (name, values) in request.optional("resources", Request::resources)?.unwrap_or_default() {
        scope = scope.resource(name, values);
    }
    for constraint in request.optional("constraints", Request::texts)?.unwrap_or_default() {
        scope = scope.constraint(constraint);
    }
    if request.flag("fail_on_ungrounded")? {
        scope = scope.fail_on_ungrounded();
    }
    let (run, text) = if request.has("evidence") {
        let evidence: Vec<EvidenceHash> = request.evidence()?;
        let verifier = resume(store, request, "parent")?.verifier(scope, &evidence)?;
        (verifier.run, Some(verifier.text))
    } else if request.has("parent") {
        (resume(store, request, "parent")?.child(scope)?, None)
    } else {
        (store.begin(scope)?, None)
    };
    let mut reply = json!({"id": run.id(), "run_origin": run.origin()?});
    if let Some(text) = text {
        reply["text"] = text.into();
    }
    Ok((success(reply)?, Some(run.id().into())))
}

fn observe(store: &Store, request: &Request<'_>) -> Answer {
    let run = resume(store, request, "run")?;
    let mut observation = Observation::new(request.text("source")?, request.required("body")?)
        .args(request.get("args"));
    if request.flag("error")? {
        observation = observation.failed();
    }
    if request.has("show") && request.word("show", &[("all", false), ("trusted", true)])? {
        observation = observation.trusted_only();
    }
    if request.has("decision") {
        observation = observation.allowed_by(request.id("decision", RefusalCode::WrongDecision)?);
    }
    let observed = run.observe(observation)?;
    Ok((success(&observed)?, Some(observed.id.into())))
}

fn reveal(store: &Store, request: &Request<'_>) -> Answer {
    let run = resume(store, request, "run")?;
    Ok((success(run.reveal(request.id("handle", RefusalCode::UnknownHandle)?)?)?, None))
}

fn claim(store: &Store, request: &Request<'_>) -> Answer {
    let run = resume(store, request, "run")?;
    let (service, family) = (request.text("service")?, request.text("fault_family")?);
    let claim = Claim::new(service, family, request.text("type")?, request.claim_fields()?);
    let mut claim = request.evidence::<Id>()?.into_iter().fold(claim, Claim::cite);
    if request.has("supersedes") {
        claim = claim.supersedes(request.id("supersedes", RefusalCode::CannotSupersede)?);
    }
    let memory = run.claim(claim)?;
    Ok((success(&memory)?, Some(memory.id().into())))
}

fn recall(store: &Store, request: &Request<'_>) -> Answer {
    let run = resume(store, request, "run")?;
    let mut query = Query::new(request.text("service")?, request.text("fault_family")?);
    if request.has("view") && request.word("view", &[("all", false), ("clean", true)])? {
        query = query.clean();
    }
    if let Some(limit) = request.optional("limit", Request::count)? {
        query = query.limit(limit);
    }
    Ok((success(run.recall(query)?)?, None))
}

fn authorize(store: &Store, request: &Request<'_>) -> Answer {
    let decision =
        resume(store, request, "run")?.authorize(request.text("action")?, request.get("args"))?;
    let (codes, reasons): (Vec<_>, Vec<_>) =
        decision.reasons.iter().map(|r| (r.code, &r.message)).unzip();
    let reply = json!({"id": decision.id, "decision": decision.verdict, "reasons": reasons, "codes": codes});
    Ok((success(reply)?, Some(decision.id.into())))
}

fn ground(store: &Store, request: &Request<'_>) -> Answer {
    Ok((success(resume(store, request, "run")?.ground(request.text("text")?)?)?, None))
}

fn scratchpad(store: &Store, request: &Request<'_>) -> Answer {
    #[derive(Serialize)]
    struct Reply {
        fields: Scratchpad,
    }
    Ok((success(Reply { fields: resume(store, request, "run")?.scratchpad()? })?, None))
}

fn compact(store: &Store, request: &Request<'_>) -> Answer {
    Ok((success(resume(store, request, "run")?.compact(request.text("summary")?)?)?, None))
}

fn restart(store: &Store, request: &Request<'_>) -> Answer {
    #[derive(Serialize)]
    struct Reply {
        id: RunId,
        text: String,
        refetch: Vec<Call>,
        steered: Vec<Call>,
        run_origin: Origin,
    }
    let fresh = resume(store, request, "run")?.restart()?;
    let (id, run_origin) = (fresh.run.id(), fresh.run.origin()?);
    let reply =
        Reply { id, text: fresh.text, refetch: fresh.refetch, steered: fresh.steered, run_origin };
    Ok((success(reply)?, Some(id.into())))
}

fn conclude(store: &Store, request: &Request<'_>) -> Answer {
    let handle = resume(store, request, "run")?.conclude(request.text("text")?)?;
    Ok((success(json!({"handle": handle}))?, Some(handle.into())))
}

fn close(store: &Store, request: &Request<'_>) -> Answer {
    resume(store, request, "run")?.close()?;
    Ok((success(json!({}))?, None))
}
