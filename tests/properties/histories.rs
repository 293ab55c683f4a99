//! The store gives the model's answer to every call of a random history.

use std::collections::BTreeSet;

use crate::model::ops::{Act, Op, Outcome};
use crate::model::{self, Trial};
use crate::random_bytes;

/// Agreement proves little about an outcome that no history reaches.
const OUTCOMES: &str = "
    refused:run_closed refused:scope_widened refused:not_a_child refused:unknown_handle
    refused:wrong_decision refused:unknown_type refused:invalid_fields refused:no_evidence
    refused:unknown_evidence refused:unknown_path refused:cannot_supersede refused:revoked
    refused:not_approvable
    allow:always allow:clean_run allow:condition_met allow:approved
    ask:tainted_run ask:needs_approval ask:no_reading ask:wrong_reading ask:unsourced_argument
    deny:undeclared deny:out_of_scope deny:limit_reached deny:run_failed deny:tainted_run
    fact:trusted fact:steered fact:untrusted inference:trusted inference:untrusted endorsed:trusted
    recalled:steered recalled:untrusted recalled:ungrounded recalled:stale recalled:expired
    child:trusted child:untrusted verifier:trusted verifier:steered verifier:untrusted
    revealed:trusted revealed:untrusted restart:refetch restart:steered
    reached:claims reached:runs reached:actions
    allowed_by repeated superseded erased pruned";

#[test]
fn the_store_agrees_with_a_naive_model() {
    let mut reached = BTreeSet::new();
    for seed in 0..32 {
        println!("seed {seed}");
        reached.extend(outcomes(&model::check(&random_bytes(seed, 2000))));
    }
    let missed: Vec<_> = OUTCOMES.split_whitespace().filter(|o| !reached.contains(*o)).collect();
    assert!(missed.is_empty(), "no history reached {missed:?}");
}

fn outcomes(trial: &Trial) -> Vec<String> {
    let mut names = Vec::new();
    for (step, (op, outcome)) in trial.calls.iter().enumerate() {
        names.extend(describe(op, outcome));
        if matches!(outcome, Outcome::Filed(claim) if claim.id != step) {
            names.push("repeated".into());
        }
    }
    for decision in &trial.subject.decisions {
        names.extend(
            decision.reasons.iter().map(|why| format!("{}:{}", decision.verdict, why.code)),
        );
    }
    if !trial.subject.missing().is_empty() {
        names.push("pruned".into());
    }
    names
}

fn describe(op: &Op, outcome: &Outcome) -> Vec<String> {
    let those = |names: &[(bool, &str)]| {
        names.iter().filter(|(holds, _)| *holds).map(|(_, name)| name.to_string()).collect()
    };
    match (op, outcome) {
        (_, Outcome::Refused(codes)) => vec![format!("refused:{}", codes[0])],
        (Op::In(_, Act::Observe(fetch)), _) => those(&[(fetch.allowed_by.is_some(), "allowed_by")]),
        (Op::In(_, Act::Claim(new)), _) if new.supersedes.is_some() => vec!["superseded".into()],
        (Op::Erase(_), _) => vec!["erased".into()],
        (Op::In(_, Act::Child(_)), Outcome::Begun(origin)) => vec![format!("child:{origin}")],
        (Op::In(_, Act::Verifier(..)), Outcome::Begun(origin)) => {
            vec![format!("verifier:{origin}")]
        }
        (_, Outcome::Revealed(origin)) => vec![format!("revealed:{origin}")],
        (_, Outcome::Filed(claim)) => vec![format!("{}:{}", claim.kind, claim.origin)],
        (_, Outcome::Recalled(claims, _)) => {
            claims.iter().flat_map(|c| &c.reasons).map(|why| format!("recalled:{why}")).collect()
        }
        (_, Outcome::Restarted { refetch, steered }) => those(&[
            (!refetch.is_empty(), "restart:refetch"),
            (!steered.is_empty(), "restart:steered"),
        ]),
        (_, Outcome::Reached { claims, runs, actions }) => those(&[
            (!claims.is_empty(), "reached:claims"),
            (runs.len() > 1, "reached:runs"),
            (!actions.is_empty(), "reached:actions"),
        ]),
        _ => Vec::new(),
    }
}
