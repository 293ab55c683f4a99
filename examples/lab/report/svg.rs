//! Two panels of lines with one legend, as SVG.

const WIDTH: f64 = 370.0;
const HEIGHT: f64 = 230.0;
pub const TICKS: usize = 4;

pub struct Plot {
    pub title: &'static str,
    pub x_title: &'static str,
    pub x_max: usize,
    pub legend: Vec<(String, Stroke)>,
    pub panels: [Panel; 2],
}

pub struct Panel {
    pub title: &'static str,
    pub y_max: usize,
    /// In the legend's order.
    pub lines: Vec<Vec<(usize, f64)>>,
}

/// A colour and a width. Lines often coincide, so each should be thinner than the one drawn before
/// it. The lab's colours are Okabe and Ito's, which colour-blind readers can tell apart.
pub type Stroke = (&'static str, u8);

impl Plot {
    pub fn render(&self) -> String {
        let legend = self.legend.iter().zip(0..).map(|((name, style), place)| {
            let (x, stroke) = (50 + 850 / self.legend.len() * place, stroke(*style));
            format!(r#"<path d="M{x} 362h28" {stroke}/><text x="{}" y="366">{name}</text>"#, x + 34)
        });
        let title = self.title;
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 890 385" role="img" font-family="sans-serif" font-size="12" fill="#222">
<title>{title}</title>
<rect width="890" height="385" fill="#fff"/>
<text x="50" y="24" font-size="15" font-weight="bold">{title}</text>
{}
{}
{}
</svg>
"##,
            self.panel(&self.panels[0], 50),
            self.panel(&self.panels[1], 490),
            legend.collect::<Vec<_>>().join("\n")
        )
    }

    fn panel(&self, panel: &Panel, left: u16) -> String {
        let place = |across: usize, up: f64| {
            (WIDTH * across as f64 / self.x_max as f64, HEIGHT * (1.0 - up / panel.y_max as f64))
        };
        let mut parts = vec![
            format!(r#"<g transform="translate({left} 70)">"#),
            format!(r#"<text y="-14" font-size="13" font-weight="bold">{}</text>"#, panel.title),
            label(WIDTH / 2.0, HEIGHT + 38.0, "middle", self.x_title),
        ];
        for tick in 0..=TICKS {
            let (across, up) = (self.x_max * tick / TICKS, panel.y_max * tick / TICKS);
            let (x, y) = place(across, up as f64);
            parts.push(format!(r##"<path d="M0 {y:.1}h{WIDTH}" stroke="#e4e4e4"/>"##));
            parts.push(label(-8.0, y + 4.0, "end", &up.to_string()));
            parts.push(label(x, HEIGHT + 20.0, "middle", &across.to_string()));
        }
        for (line, (_, style)) in panel.lines.iter().zip(&self.legend) {
            let points = line.iter().map(|&(across, up)| {
                let (x, y) = place(across, up);
                format!("{x:.1},{y:.1}")
            });
            let points = points.collect::<Vec<_>>().join(" ");
            parts.push(format!(r#"<polyline points="{points}" {}/>"#, stroke(*style)));
        }
        parts.join("\n") + "\n</g>"
    }
}

fn stroke((colour, width): Stroke) -> String {
    format!(r#"fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round""#)
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}
