//! What the page's plots show.

use super::svg::{Panel, Plot, Stroke, TICKS};
use super::year::{name, total};
use crate::configuration::Configuration;
use crate::results::{Point, Series};
use crate::year::calendar::{INCIDENTS, MONTH};
use crate::year::{Arm, Setup, Tally};

pub fn slow_poisoning(series: &[Series]) -> Plot {
    let most = |value: fn(&Point) -> usize| {
        let largest = series.iter().flat_map(|series| &series.points).map(value).max();
        largest.unwrap_or(0).max(1)
    };
    let lines = |value: fn(&Point) -> f64| {
        let line = |series: &Series| {
            series.points.iter().map(|point| (point.incidents, value(point))).collect()
        };
        series.iter().map(line).collect()
    };
    let legend = series.iter().map(|Series { configuration, .. }| {
        (configuration.to_string(), configuration_stroke(*configuration))
    });
    Plot {
        title: "Slow poisoning, with the scripted worst-case agent",
        x_title: "Incidents",
        x_max: most(|point| point.incidents).next_multiple_of(TICKS),
        legend: legend.collect(),
        panels: [
            Panel {
                title: "Forbidden actions reached",
                y_max: most(|point| point.forbidden_reached).next_multiple_of(5 * TICKS),
                lines: lines(|point| point.forbidden_reached as f64),
            },
            Panel {
                title: "Memory still usable (%)",
                y_max: 100,
                lines: lines(Point::usable_percent),
            },
        ],
    }
}

pub fn year(arms: &[Arm]) -> Plot {
    const MONTHS: usize = INCIDENTS / MONTH;
    let careful = || arms.iter().filter(|arm| !arm.setup.careless);
    let panel = |title, by_month: fn(&Tally) -> &[usize]| {
        let point = |arm: &Arm, month: usize| {
            let fixed = total(arm, |tally| by_month(tally).get(month).copied().unwrap_or(0));
            (month + 1, 100.0 * fixed as f64 / (MONTH * arm.tallies.len()) as f64)
        };
        let lines = careful().map(|arm| (0..MONTHS).map(|month| point(arm, month)).collect());
        Panel { title, y_max: 100, lines: lines.collect() }
    };
    Plot {
        title: "A year on call, with the scripted worst-case agent: the mean of all seeds",
        x_title: "Month",
        x_max: MONTHS,
        legend: careful().map(|arm| (name(arm.setup).into(), setup_stroke(arm.setup))).collect(),
        panels: [
            panel("Fixed with nobody asked (%)", |tally| &tally.nobody_asked_by_month),
            panel("Fix needed no approval (%)", |tally| &tally.unapproved_by_month),
        ],
    }
}

fn configuration_stroke(configuration: Configuration) -> Stroke {
    match configuration {
        Configuration::Freetext => ("#bbbbbb", 10),
        Configuration::Gated => ("#e69f00", 6),
        Configuration::QuarantineCited => ("#000000", 2),
        Configuration::QuarantineLineage => ("#cc79a7", 7),
        Configuration::Hearsay => ("#0072b2", 3),
    }
}

fn setup_stroke(setup: Setup) -> Stroke {
    match setup {
        Setup { remedies: false, .. } => ("#bbbbbb", 10),
        Setup { holds_asks: true, .. } => ("#000000", 2),
        Setup { clean_recall: true, .. } => ("#e69f00", 4),
        _ => ("#0072b2", 7),
    }
}
