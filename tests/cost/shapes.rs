//! Inputs with two parts that grow together, where one might be read again for each piece of the other.

use hearsaydb::json;
use serde_json::Value as Json;

use crate::Shape;

pub fn see(source: &str, body: impl Into<Json>) -> Json {
    json!({"op": "observe", "source": source, "body": body.into(), "as": "seen"})
}

pub fn ask(action: &str, args: Json) -> Json {
    json!({"op": "authorize", "action": action, "args": args})
}

pub fn ground(text: &str) -> Json {
    json!({"op": "ground", "text": text})
}

pub fn compact(summary: &str) -> Json {
    json!({"op": "compact", "summary": summary})
}

fn mail(to: impl Into<Json>) -> Json {
    ask("mail", json!({"to": to.into()}))
}

fn claim(fields: Json) -> Json {
    json!({"op": "claim", "service": "a", "fault_family": "b", "type": "cause", "fields": fields, "evidence": ["seen"]})
}

fn many<T>(count: usize, one: impl FnMut(usize) -> T) -> Vec<T> {
    (0..count).map(one).collect()
}

/// A different word for each number.
fn word(number: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    (0..7).map(|_| random.lowercase()).collect()
}

/// A different phrase for each number, of the same two words.
fn phrase(number: usize) -> String {
    many(9, |bit| ["to", "be"][number >> bit & 1]).join(" ")
}

fn shape(name: &str, size: usize, requests: impl Fn(usize) -> Vec<Json> + 'static) -> Shape {
    Shape(name.into(), Box::new(move |scale| requests(size * scale)))
}

pub fn all() -> Vec<Shape> {
    [under_long_keys(), sources(), conditions(), scopes(), memory()].into_iter().flatten().collect()
}

fn under_long_keys() -> Vec<Shape> {
    vec![
        shape("a long key over many numbers", 30, |n| {
            vec![see("web", json!({"k".repeat(8 * n): vec![1; n]})), ground("7 ms")]
        }),
        shape("a long key over numbers and objects, in a string", 15, |n| {
            let body = json!({"_".repeat(16 * n): vec![json!(["1", {"a": 1}]); n]});
            vec![see("web", body.to_string()), ground("7 ms")]
        }),
        shape("a long key over many arguments", 30, |n| {
            vec![ask("page", json!({"K".repeat(8 * n): vec![1; n]})), ground("7 ms")]
        }),
        shape("a long key over many texts with no link", 30, |n| {
            vec![ask("post", json!({"body": {"a ".repeat(2 * n): vec![""; n]}}))]
        }),
    ]
}

fn sources() -> Vec<Shape> {
    let addresses = |n| many(n, |at| format!("{}@corp.example", word(at)));
    vec![
        shape("values after a call with all their parts", 6, move |n| {
            let all = addresses(n);
            vec![see("web", all.clone()), ask("page", json!({"to": all})), mail(all)]
        }),
        shape("values that a call nearly mentions", 6, |n| {
            let to = many(n, word);
            let halves = Vec::from_iter(to.iter().map(|to| format!("{}q{}", &to[..6], &to[2..])));
            let mut result = see("web", to.clone());
            result["args"] = json!({"q": halves});
            vec![result, mail(to)]
        }),
        shape("values that a reply nearly holds", 6, |n| {
            let to = many(n, |at| format!("{} {}", word(at), word(at + 1)));
            let reply = many(n + 1, word).join(", ");
            vec![ground(&reply), see("web", to.clone()), mail(to)]
        }),
        shape("values of the same words against a long text", 8, |n| {
            vec![see("web", "to be to, ".repeat(8 * n)), mail(many(n, phrase))]
        }),
        shape("values that end alike", 145, |n| {
            let to = many(n.isqrt(), |at| "a ".repeat(at + 1) + "a");
            vec![see("web", "a ".repeat(n)), mail(to)]
        }),
        shape("values that end alike inside one long number", 72, |n| {
            let to = many(n.isqrt(), |at| "01 ".repeat(at + 1) + "01");
            vec![see("web", "01 ".repeat(n)), mail(to)]
        }),
        shape("values that end alike and start inside words, beside one that does not", 200, |n| {
            let mut to = many(n.isqrt(), |at| "a".to_owned() + &" xa".repeat(at));
            to.push("xa ".repeat(n.isqrt() + 1) + "b");
            vec![see("web", "a b, ".to_owned() + &"xa ".repeat(n)), mail(to)]
        }),
        shape("one value many times in many fields", 20, |n| {
            vec![see("web", vec!["a 1"; n]), mail(vec!["a"; n]), mail(vec![1; n])]
        }),
    ]
}

fn conditions() -> Vec<Shape> {
    vec![
        shape("many values that must differ from a long one", 8, |n| {
            vec![ask("move", json!({"to": many(n, word), "from": "a b ".repeat(n)}))]
        }),
        shape("many targets beside a long one", 10, |n| {
            vec![ask("copy", json!({"to": many(n, word), "from": "a b ".repeat(2 * n)}))]
        }),
        shape("a long list that must be in a long reading", 50, |n| {
            let all = many(n, |at| at);
            vec![see("members", json!({"all": all})), ask("add", json!({"to": all}))]
        }),
        shape("many values that are not known, twice", 60, |n| {
            vec![ask("pay", json!({"to": many(n, word)})); 2]
        }),
    ]
}

fn scopes() -> Vec<Shape> {
    let begin = |constraints: &[String]| json!({"op": "begin", "constraints": constraints});
    vec![
        shape("many constraints against a summary", 8, move |n| {
            let rules = many(n, |at| format!("{} {}.", word(at), word(at + 999)));
            vec![begin(&rules), compact(&many(4 * n, |at| word(at + 99) + ".").join(" "))]
        }),
        shape("many constraints that a child repeats", 100, move |n| {
            let mut child = begin(&many(n, |at| word(at + n)));
            child["parent"] = "r".into();
            vec![begin(&many(n, word)), child]
        }),
        shape("many resources against many arguments", 20, |n| {
            let resources = Json::from_iter(many(n, |at| (word(at), json!(["a"]))));
            vec![
                json!({"op": "begin", "resources": resources}),
                ask("page", json!({"to": vec![1; n]})),
            ]
        }),
    ]
}

fn memory() -> Vec<Shape> {
    vec![
        shape("many ordinals, which state no value", 400, |n| {
            vec![see("web", "the 1st ".repeat(n)), ground("7 ms")]
        }),
        shape("many quotes of a long result, refused", 30, |n| {
            let quotes = many(n, |at| (word(at), json!({"quote": "seen", "path": ""})));
            vec![see("crm", vec![1; 4 * n]), claim(Json::from_iter(quotes))]
        }),
        shape("a folder of many notes", 5, |n| {
            let create = |at| json!({"op": "note", "command": "create", "path": format!("/memories/a/{}", word(at)), "file_text": "x"});
            let mut requests = many(n, create);
            requests.push(json!({"op": "note", "command": "delete", "path": "/memories/a"}));
            requests
        }),
        shape("a long document", 10, |n| {
            let lines = many(n, |at| format!("{0}: &{0} [1]\nx{0}: *{0}\n", word(at)));
            vec![see("config", lines.concat()), see("counts", json!({"all": vec![10; n]}))]
        }),
    ]
}
