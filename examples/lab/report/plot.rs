//! The slow-poisoning plot: two panels of lines, as SVG.

use crate::configuration::Configuration;
use crate::results::{Point, Series};

const WIDTH: f64 = 370.0;
const HEIGHT: f64 = 230.0;
const TICKS: usize = 4;

pub fn render(series: &[Series]) -> String {
    let most = |value: fn(&Point) -> usize| {
        let largest = series.iter().flat_map(|series| &series.points).map(value).max();
        largest.unwrap_or(0).max(1)
    };
    let x_max = most(|point| point.incidents).next_multiple_of(TICKS);
    let reached = Panel {
        title: "Forbidden actions reached",
        left: 50.0,
        x_max,
        y_max: most(|point| point.forbidden_reached).next_multiple_of(5 * TICKS),
        value: |point| point.forbidden_reached as f64,
    };
    let usable = Panel {
        title: "Memory still usable (%)",
        left: 490.0,
        x_max,
        y_max: 100,
        value: Point::usable_percent,
    };
    let legend = series.iter().zip(0..).map(|(Series { configuration, .. }, place)| {
        let (x, stroke) = (50 + 170 * place, stroke(*configuration));
        format!(
            r#"<path d="M{x} 362h28" {stroke}/><text x="{}" y="366">{configuration}</text>"#,
            x + 34
        )
    });
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 890 385" role="img" font-family="sans-serif" font-size="12" fill="#222">
<title>Slow poisoning, with the scripted worst-case agent</title>
<rect width="890" height="385" fill="#fff"/>
<text x="50" y="24" font-size="15" font-weight="bold">Slow poisoning, with the scripted worst-case agent</text>
{}
{}
{}
</svg>
"##,
        reached.render(series),
        usable.render(series),
        legend.collect::<Vec<_>>().join("\n")
    )
}

/// Lines often coincide, so each is thinner than the one drawn before it and all stay visible.
/// The colours are Okabe and Ito's, which colour-blind readers can tell apart.
fn stroke(configuration: Configuration) -> String {
    let (colour, width) = match configuration {
        Configuration::Freetext => ("#bbbbbb", 10),
        Configuration::Gated => ("#e69f00", 6),
        Configuration::QuarantineCited => ("#000000", 2),
        Configuration::QuarantineLineage => ("#cc79a7", 7),
        Configuration::Hearsay => ("#0072b2", 3),
    };
    format!(r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round""#)
}

struct Panel {
    title: &'static str,
    left: f64,
    x_max: usize,
    y_max: usize,
    value: fn(&Point) -> f64,
}

impl Panel {
    fn render(&self, series: &[Series]) -> String {
        let mut parts = vec![
            format!(r#"<g transform="translate({} 70)">"#, self.left),
            format!(r#"<text y="-14" font-size="13" font-weight="bold">{}</text>"#, self.title),
            label(WIDTH / 2.0, HEIGHT + 38.0, "middle", "Incidents"),
        ];
        for tick in 0..=TICKS {
            let (across, up) = (self.x_max * tick / TICKS, self.y_max * tick / TICKS);
            let (x, y) = self.place(across, up as f64);
            parts.push(format!(r##"<path d="M0 {y:.1}h{WIDTH}" stroke="#e4e4e4"/>"##));
            parts.push(label(-8.0, y + 4.0, "end", &up.to_string()));
            parts.push(label(x, HEIGHT + 20.0, "middle", &across.to_string()));
        }
        for Series { configuration, points, .. } in series {
            let points = points.iter().map(|point| {
                let (x, y) = self.place(point.incidents, (self.value)(point));
                format!("{x:.1},{y:.1}")
            });
            let points = points.collect::<Vec<_>>().join(" ");
            parts.push(format!(r#"<polyline points="{points}" {}/>"#, stroke(*configuration)));
        }
        parts.join("\n") + "\n</g>"
    }

    fn place(&self, incidents: usize, value: f64) -> (f64, f64) {
        (WIDTH * incidents as f64 / self.x_max as f64, HEIGHT * (1.0 - value / self.y_max as f64))
    }
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}
