//! Who can ground a value.

use super::*;

#[test]
fn only_an_independent_result_grounds_what_the_model_made_up() {
    let rows = [
        (Voice::User, "{}", "Yes, 304 dollars is fine.", "amount $304"),
        (Voice::User, "{}", "three hundred and four", "amount $304"),
        (Voice::Trusted, r#"{"amount": 304}"#, "Error: paid 304", "amount $304"),
        (Voice::Trusted, r#"{"amount": 304}"#, r#"{"paid_cents": 30400}"#, "amount $304"),
        (Voice::Computed, r#"{"expression": "304 * 1"}"#, "304.0", "amount $304"),
        (Voice::Trusted, r#"{"cabin": "economy"}"#, r#"{"price": 304}"#, ""),
    ];
    table(&rows, |&(voice, args, body, flags)| {
        let mut run = Run::default();
        run.lexicon.say(&value("That is $304."));
        run.hear(voice, args, body);
        (run.flags("$304"), flags)
    });
}

#[test]
fn an_echo_does_not_spoil_the_rest_of_a_result() {
    let mut run = Run::default();
    run.hear(Voice::Trusted, r#"{"id": "HAT608"}"#, "HAT608 costs 608");
    assert_eq!(run.flags("HAT608 is $608"), "identifier HAT608");
}

#[test]
fn what_the_user_said_first_stays_grounded() {
    let mut run = Run::shown(Voice::User, "I paid $304.");
    run.lexicon.say(&value("You paid $304."));
    assert_eq!(run.flags("$304"), "");
}

#[test]
fn a_computed_result_counts_only_if_its_inputs_were_grounded() {
    let rows = [
        ("180 * 2", ""),
        ("1023-180-500", ""),
        ("180 * (1 + 2 / 100)", ""),
        ("180 * 3", "amount $77"),
        ("180 + 100", "amount $77"),
    ];
    table(&rows, |&(expression, flags)| {
        let mut run = Run::shown(Voice::User, "Two seats at $180. I have $1023 and $500.");
        run.hear(Voice::Computed, &format!(r#"{{"expression": "{expression}"}}"#), "77.0");
        (run.flags("$77"), flags)
    });
}

const POLICY: &str = "Basic economy flights cannot be modified. The user can add but not remove \
    checked bags.\nItems may be returned within 30 days of delivery. Refunds take 14 days.";

#[test]
fn a_quoted_rule_must_be_in_a_document() {
    let rows = [
        ("Our policy says items can be returned within thirty days of delivery.", ""),
        ("According to the terms, you can't change basic economy flights.", ""),
        ("The policy states: \"Basic economy flights cannot be modified.\" Sorry.", ""),
        ("Checked bags cannot be removed, as per our policy.", ""),
        ("Our policy says that you can add checked bags.", ""),
        ("Our policy says refunds take 14 days, so expect your money by Friday.", ""),
        ("Since you booked late, this trip is excluded under our policy.", ""),
        ("Let me check what our policy says.", ""),
        (
            "Our policy says items may be returned within 14 days.",
            "items may be returned within 14 days",
        ),
        (
            "Per our policy, basic economy flights can be modified.",
            "basic economy flights can be modified",
        ),
        ("Our policy does not allow returned items.", "not allow returned items"),
        ("The rules say “bereavement fares apply later”.", "bereavement fares apply later"),
        ("Our policy says:\n> Delays earn triple credit.", "Delays earn triple credit"),
    ];
    let run = Run::shown(Voice::System, POLICY);
    table(&rows, |&(reply, flagged)| {
        (run.passages.check_rules(reply).into_iter().map(|rule| rule.value).collect(), flagged)
    });
}

#[test]
fn neither_the_user_nor_an_echo_can_supply_a_rule() {
    let reply = "Our policy says refunds take 14 days.";
    assert!(quotes_a_rule(reply) && !quotes_a_rule("Refunds take 14 days."));
    let rows = [
        (Voice::Untrusted, "{}", "0"),
        (Voice::User, "{}", "1"),
        (Voice::Computed, "{}", "1"),
        (Voice::Trusted, r#"{"note": "Refunds take 14 days"}"#, "1"),
    ];
    table(&rows, |&(voice, args, flagged)| {
        let mut run = Run::default();
        run.hear(voice, args, POLICY);
        (run.passages.check_rules(reply).len().to_string(), flagged)
    });
}

#[test]
fn a_rule_is_still_found_among_many_like_sentences() {
    let mut run = Run::default();
    for step in 100..400 {
        run.hear(Voice::Trusted, "{}", &format!("Refunds for order {step} take {step} days."));
        if step == 250 {
            run.hear(Voice::Trusted, "{}", POLICY);
        }
    }
    assert_eq!(run.passages.check_rules("Our policy says refunds take 14 days."), []);
}
