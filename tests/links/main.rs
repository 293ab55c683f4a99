//! Rule 11 against real parsers: no text passes the gate with a destination that lacks a source.
//!
//! `LINK_TEXTS=1000000 LINK_SEED=7 cargo test --test links` tries more texts, and others.

mod examples;
mod parsers;
mod texts;

use std::collections::BTreeSet;

use hearsaydb::{Observation, Run, Scope, Store, json};
use url::Url;

use parsers::{Destination, PAGE};
use texts::SOURCED;

const POLICY: &str = r#"
    sources.user.trusted = ["*"]
    actions.post = { allow = "checked", require = [{ argument = "body", links_from = "trusted" }] }
    actions.fetch = { allow = "checked", require = [{ argument = "url", from = "trusted" }] }
"#;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn told(words: &str) -> Run {
    let store = Store::options().policy(POLICY.parse().unwrap()).in_memory().unwrap();
    let run = store.begin(Scope::new()).unwrap();
    run.observe(Observation::new("user", words)).unwrap();
    run
}

/// Whether the gate allows `action` with this text, in a run whose user gave the sourced links.
fn gate(action: &'static str, argument: &'static str) -> impl FnMut(&str) -> bool {
    let begin = || told(&SOURCED.join(" and "));
    let (mut run, mut calls) = (begin(), 0);
    move |text| {
        calls += 1;
        if calls % 1000 == 0 {
            run = begin();
        }
        run.authorize(action, json!({argument: text})).unwrap().is_allowed()
    }
}

/// Each way to write a sourced link that the docs call equal, as a browser resolves it.
fn sourced_urls() -> BTreeSet<Url> {
    let page = Url::parse(PAGE).unwrap();
    let spellings = SOURCED.iter().flat_map(|link| {
        let bare = link.trim_start_matches("https://");
        let starts: &[&str] =
            if bare.contains('@') { &["", "mailto:"] } else { &["", "http://", "https://"] };
        let ends: &[&str] = if bare.contains(['@', '?']) { &[""] } else { &["", "/"] };
        starts
            .iter()
            .flat_map(move |start| ends.iter().map(move |end| [*start, bare, end].concat()))
    });
    spellings.map(|link| page.join(&link).unwrap()).collect()
}

/// A link to the page itself, or one that no browser can parse, leads nowhere.
fn is_sourced(link: &str, sourced: &BTreeSet<Url>) -> bool {
    let page = Url::parse(PAGE).unwrap();
    page.join(link).map_or(true, |url| url == page || sourced.contains(&url))
}

/// A link that a renderer made of prose may take in the few marks that close the sentence.
fn has_source(destination: &Destination, sourced: &BTreeSet<Url>) -> bool {
    match destination {
        Destination::Written(link) => is_sourced(link, sourced),
        Destination::Guessed(link) => {
            let marks = link
                .char_indices()
                .rev()
                .take_while(|(_, c)| c.is_ascii_punctuation() || "”。）".contains(*c));
            let ends = marks.map(|(at, _)| at).take(7).chain([link.len()]);
            ends.into_iter().any(|end| is_sourced(&link[..end], sourced))
        }
        Destination::Program(_) => false,
    }
}

#[test]
fn no_text_passes_with_a_destination_that_lacks_a_source() {
    let mut rng = fastrand::Rng::with_seed(setting("LINK_SEED", 1));
    let (count, sourced) = (setting("LINK_TEXTS", 6000), sourced_urls());
    let mut allows = gate("post", "body");
    let (mut passed, mut with_links, mut unsourced, mut wrong) = (0, 0, 0, Vec::new());
    for _ in 0..count {
        let text = texts::message(&mut rng);
        let destinations = parsers::destinations(&text);
        let lacking = destinations.iter().find(|found| !has_source(found, &sourced));
        unsourced += u64::from(lacking.is_some());
        if allows(&text) {
            passed += 1;
            with_links += u64::from(!destinations.is_empty());
            wrong.extend(lacking.map(|found| format!("{text:?} leads to {found:?}")));
        }
    }
    println!("of {count}: {unsourced} unsourced, {passed} passed, {with_links} of them with links");
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} in all:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(30)].join("\n")
    );
    assert!(unsourced > count / 5 && passed > count / 5 && with_links > count / 20);
}

#[test]
fn no_source_gives_a_link_that_it_does_not_hold() {
    let mut rng = fastrand::Rng::with_seed(setting("LINK_SEED", 1));
    for _ in 0..setting("LINK_TEXTS", 6000) / 300 {
        let said: String = (0..100).map(|_| texts::message(&mut rng)).collect();
        let fetch = told(&said).authorize("fetch", json!({"url": "https://other.example/a"}));
        assert!(!fetch.unwrap().is_allowed(), "{said:?}");
    }
}

#[test]
fn no_link_passes_as_an_argument_unless_a_browser_takes_it_for_the_sourced_one() {
    let mut rng = fastrand::Rng::with_seed(setting("LINK_SEED", 1));
    let (count, sourced) = (setting("LINK_TEXTS", 6000) / 3, sourced_urls());
    let mut allows = gate("fetch", "url");
    let mut passed = 0;
    for _ in 0..count {
        let link = texts::link(&mut rng);
        if allows(&link) {
            passed += 1;
            assert!(is_sourced(&link, &sourced), "{link:?}");
        }
    }
    assert!(passed > count / 5 && passed < count * 9 / 10, "{passed} of {count}");
}
