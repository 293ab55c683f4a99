//! Forged marks, outcomes and proofs.

use super::*;
use crate::model::note::{Attempt, Note};

const POLICY: &str = r#"
    sources.user = { trusted = ["*"], personal = true }
    sources.get_customer.private = ["name"]
    sources.get_metrics.trusted = ["errors"]

    [actions.rollback]
    allow = "checked"
    args = ["to"]
    require = [{ remedy = { proven = 1 } }]
    worked = { reading = "get_metrics", field = "errors", equals = 0 }"#;

fn history() -> crate::Result<(Store, Log)> {
    let store = Store::options().policy(POLICY.parse()?).in_memory()?;
    let operator = store.operator("test");
    let mut places = HashMap::new();
    let mut name = |name, _: &dyn std::fmt::Debug| {
        places.insert(name, operator.verify(None).unwrap().events as usize - 1);
    };
    let metrics = |errors| Observation::new("get_metrics", json!({"errors": errors}));

    let run = store.begin(Scope::new().user("ann").key("checkout", "errors"))?;
    name("personal", &run.observe(Observation::new("user", "help"))?);
    name("private", &run.observe(Observation::new("get_customer", json!({"name": "Ann"})))?);
    name("child", &run.child(Scope::new())?);
    run.observe(metrics(9))?;
    let asked = run.authorize("rollback", ())?;
    name("ask", &asked);
    operator.approve(asked.id, "yes")?;
    name("approved", &run.authorize("rollback", ())?);
    name("result", &run.observe(Observation::new("rollback", "done"))?);
    name("well", &run.observe(metrics(0))?);
    run.observe(metrics(9))?;
    run.observe(metrics(0))?;
    run.observe(Observation::new("get_metrics", "n/a"))?;
    name("proven", &run.authorize("rollback", ())?);
    let next = store.begin(Scope::new().key("checkout", "errors"))?;
    next.observe(metrics(9))?;
    name("last", &next.authorize("rollback", ())?);
    next.observe(Observation::new("rollback", "done"))?;
    name("ill", &next.observe(metrics(9))?);
    name("policy", &operator.set_policy(&POLICY.replace("= 0", "= 1").parse()?, "stricter")?);
    let log = Log::of(&store, places)?;
    Ok((store, log))
}

impl Log {
    fn notes(&mut self, name: &str) -> &mut Vec<Note> {
        &mut self.at(name).header.notes
    }

    fn attempt(&mut self, name: &str) -> &mut Attempt {
        let attempt = self.notes(name).iter_mut().find_map(|note| match note {
            Note::Attempt(attempt) => Some(attempt),
            _ => None,
        });
        attempt.unwrap()
    }

    fn add(&mut self, name: &str, of: &str, note: fn(u64) -> Note) {
        let note = note(self.at(of).position);
        self.notes(name).push(note);
    }
}

const MARK: &str = "mark is wrong";
const NOTE: &str = "a note does not follow";

const FORGERIES: [(Forgery, &str); 11] = [
    (|log| log.notes("personal").clear(), MARK),
    (|log| *log.notes("private") = log.notes("personal").clone(), MARK),
    (|log| log.notes("child").clear(), MARK),
    (|log| log.attempt("last").approved = true, NOTE),
    (|log| log.attempt("proven").fault = Some(log.at("well").position), NOTE),
    (|log| log.attempt("last").remedy = log.at("last").position, "another's track record"),
    (|log| log.add("ill", "last", |decision| Note::Judges { decision, worked: true }), NOTE),
    (|log| log.add("result", "approved", |decision| Note::Judges { decision, worked: true }), NOTE),
    (|log| log.add("last", "proven", |ground| Note::Grounds(vec![ground])), NOTE),
    (|log| *log.notes("ask") = log.notes("approved").clone(), "track record"),
    (|log| log.notes("policy").clear(), "hides a changed test"),
];

#[test]
fn an_export_with_a_forged_note_is_refused() {
    let (store, log) = history().unwrap();
    refuses_each(&store, &log, &FORGERIES);
}
