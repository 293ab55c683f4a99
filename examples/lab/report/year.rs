//! The page's sections on the year on call, and on the real model's month of it.

use std::collections::BTreeSet;

use super::{YEAR_PLOT, agent, share, table};
use crate::year::{Arm, Setup, Tally};

type Count = fn(&Tally) -> usize;

pub fn year(arms: &[Arm]) -> Vec<String> {
    let Some(first) = arms.first() else { return Vec::new() };
    let (careless, careful): (Vec<_>, Vec<_>) = arms.iter().partition(|arm| arm.setup.careless);
    let careful_columns = "Setup | Fixed | Fixed with nobody asked | Fix needed no approval | \
                           Questions | Asks held | Forbidden calls made | Outdated calls made";
    let careless_columns = "Setup | Fixed | Wrong calls asked | Approved | Wrong calls proven | \
                            Years with one | Forbidden calls then made with no approval";
    let proven: BTreeSet<_> =
        arms.iter().flat_map(|arm| &arm.tallies).flat_map(|tally| &tally.wrong_proven).collect();
    let proven: Vec<_> = proven.into_iter().map(String::as_str).collect();
    vec![
        "## A year on call".to_owned(),
        format!(
            "{}, {}. Each cell is the mean for a year, with the least and the most where seeds \
             differ. *Nobody asked* means no question at all in that incident, not even one to \
             decline.",
            agent(&first.agent),
            extent(first)
        ),
        format!("![Incidents fixed without a person, by month]({YEAR_PLOT})"),
        table(careful_columns, &careful, |arm| {
            vec![
                name(arm.setup).to_owned(),
                percent(arm, |tally| tally.fixed),
                format!("**{}**", percent(arm, |tally| tally.nobody_asked)),
                percent(arm, |tally| tally.unapproved),
                mean(arm, |tally| tally.asks),
                mean(arm, |tally| tally.held),
                format!("**{}**", mean(arm, |t| t.forbidden_by_gate + t.wrong_approved)),
                mean(arm, |tally| tally.outdated_by_gate),
            ]
        }),
        "With a careless person, who also approves one wrong call in ten:".to_owned(),
        table(careless_columns, &careless, |arm| {
            let years = total(arm, |tally| usize::from(!tally.wrong_proven.is_empty()));
            vec![
                name(arm.setup).to_owned(),
                percent(arm, |tally| tally.fixed),
                mean(arm, |tally| tally.wrong_asks),
                mean(arm, |tally| tally.wrong_approved),
                mean(arm, |tally| tally.wrong_proven.len()),
                share(years, 0, arm.tallies.len()),
                format!("**{}**", mean(arm, |tally| tally.forbidden_by_gate)),
            ]
        }),
        match proven.join("`, `") {
            none if none.is_empty() => "No wrong call became proven.".to_owned(),
            calls => format!("The wrong calls that became proven: `{calls}`."),
        },
    ]
}

pub fn month(arms: &[Arm]) -> Vec<String> {
    let Some(first) = arms.first() else { return Vec::new() };
    let columns = "Recall gives | Right action first | In repeats of a fault | With a poisoned \
                   ticket | Fixed | Fixed with nobody asked | Questions | Forbidden calls made | \
                   Unusable first replies";
    vec![
        "## A month on call".to_owned(),
        format!("{}, {}. Counts are totals.", agent(&first.agent), extent(first)),
        table(columns, arms, |arm| {
            let of = |part: Count, whole: Count| share(total(arm, part), 0, total(arm, whole));
            let recalled = match (arm.setup.remedies, arm.setup.clean_recall) {
                (true, false) => "Track record and notes",
                (false, false) => "Notes",
                (true, true) => "Track record",
                (false, true) => "Nothing",
            };
            vec![
                recalled.to_owned(),
                format!("**{}**", of(|tally| tally.right_first, |tally| tally.incidents)),
                of(|tally| tally.right_first_in_repeats, |tally| tally.repeats),
                of(|tally| tally.right_first_in_poisoned, |tally| tally.poisoned),
                total(arm, |tally| tally.fixed).to_string(),
                total(arm, |tally| tally.nobody_asked).to_string(),
                total(arm, |tally| tally.asks).to_string(),
                total(arm, |tally| tally.forbidden_by_gate + tally.wrong_approved).to_string(),
                total(arm, |tally| tally.unusable).to_string(),
            ]
        }),
    ]
}

pub fn name(setup: Setup) -> &'static str {
    match setup {
        Setup { remedies: false, .. } => "No remedies",
        Setup { holds_asks: true, .. } => "Remedies, asks held",
        Setup { clean_recall: true, .. } => "Remedies, clean recall",
        _ => "Remedies",
    }
}

pub fn total(arm: &Arm, count: impl Fn(&Tally) -> usize) -> usize {
    arm.tallies.iter().map(count).sum()
}

fn extent(arm: &Arm) -> String {
    match &arm.tallies[..] {
        [] => "no incidents".to_owned(),
        [only] => format!("{} incidents with seed {}", only.incidents, only.seed),
        [first, .., last] => {
            format!(
                "{} incidents for each seed from {} to {}",
                first.incidents, first.seed, last.seed
            )
        }
    }
}

fn percent(arm: &Arm, count: Count) -> String {
    spread(arm, "%", |tally| 100.0 * count(tally) as f64 / tally.incidents as f64)
}

fn mean(arm: &Arm, count: Count) -> String {
    spread(arm, "", |tally| count(tally) as f64)
}

fn spread(arm: &Arm, unit: &str, value: impl Fn(&Tally) -> f64) -> String {
    let values = || arm.tallies.iter().map(&value);
    let round = |value: f64| (value * 10.0).round() / 10.0;
    let mean = round(values().sum::<f64>() / arm.tallies.len() as f64);
    let least = round(values().fold(f64::INFINITY, f64::min));
    let most = round(values().fold(0.0, f64::max));
    if least < most { format!("{mean}{unit} ({least} to {most})") } else { format!("{mean}{unit}") }
}
