//! A column for each day. Each series has its own pattern, and widths are in percent, so that the
//! labels keep their size on a phone.

use hearsaydb::DayOfActivity;
use maud::{Markup, html};

use super::time;

const TOP: f64 = 18.0;
const HEIGHT: f64 = 140.0;

pub struct Series {
    pub name: &'static str,
    /// `solid`, `striped` or `dotted`.
    pub fill: &'static str,
    pub of: fn(&DayOfActivity) -> u64,
}

/// Once on a page that has charts.
pub fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" {
            pattern #striped width="5" height="5" patternUnits="userSpaceOnUse"
                patternTransform="rotate(45)" {
                rect.ground width="5" height="5" {} rect.ink width="3" height="5" {}
            }
            pattern #dotted width="4" height="4" patternUnits="userSpaceOnUse" {
                rect.ink width="4" height="4" {} circle.ground cx="2" cy="2" r="0.9" {}
            }
        }
    }
}

pub fn columns(title: &str, days: &[DayOfActivity], series: &[Series]) -> Markup {
    let total = |day| series.iter().map(|series| (series.of)(day)).sum::<u64>();
    let highest = days.iter().map(total).max().unwrap_or(0).max(1);
    let (step, scale) = (100.0 / days.len() as f64, HEIGHT / highest as f64);
    let percent = |share: f64| format!("{share:.3}%");
    let ends = [
        (days.first(), "0", "start"),
        (days.get(days.len() / 2), "50%", "middle"),
        (days.last(), "100%", "end"),
    ];
    html! {
        ul.legend {
            @for series in series {
                li {
                    svg width="12" height="12" aria-hidden="true" {
                        rect.(series.fill) width="12" height="12" {}
                    }
                    (series.name)
                }
            }
        }
        svg.chart width="100%" height=(TOP + HEIGHT + 20.0) role="img" aria-label=(title) {
            text x="0" y="12" { (highest) " a day" }
            @for y in [TOP, TOP + HEIGHT / 2.0, TOP + HEIGHT] {
                line x1="0" x2="100%" y1=(y) y2=(y) {}
            }
            @for (index, day) in days.iter().enumerate() {
                @for (layer, own) in series.iter().enumerate().filter(|(_, own)| (own.of)(day) > 0) {
                    @let top: u64 = series[..=layer].iter().map(|series| (series.of)(day)).sum();
                    rect.(own.fill) x=(percent((index as f64 + 0.14) * step)) width=(percent(step * 0.72))
                        y=(format!("{:.1}", TOP + HEIGHT - top as f64 * scale))
                        height=(format!("{:.1}", (own.of)(day) as f64 * scale)) {
                        title {
                            (time::format(day.start, "%b %-d")) ", " (own.name) ": " ((own.of)(day))
                        }
                    }
                }
            }
            @for (day, x, anchor) in ends {
                @if let Some(day) = day {
                    text x=(x) y=(TOP + HEIGHT + 16.0) text-anchor=(anchor) {
                        (time::format(day.start, "%b %-d"))
                    }
                }
            }
        }
    }
}
