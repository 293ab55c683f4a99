//! A record with its causes to the left and what it reached to the right.

use hearsaydb::{Id, Origin};
use maud::{Markup, html};

use super::Address;

const WIDTH: i32 = 196;
const HEIGHT: i32 = 42;
const COLUMN: i32 = WIDTH + 36;
const ROW: i32 = HEIGHT + 10;
/// The characters that fit in a box.
const CHARACTERS: usize = 26;

pub struct Node {
    /// A field has none.
    pub id: Option<Id>,
    pub kind: &'static str,
    pub origin: Option<Origin>,
    /// Stored text.
    pub caption: String,
    pub next: Vec<Node>,
}

struct Placed<'n> {
    node: &'n Node,
    column: i32,
    row: i32,
    from: (i32, i32),
}

/// Each node is level with the first that it leads to. Gives the next free row.
fn place<'n>(nodes: &'n [Node], from: (i32, i32), side: i32, placed: &mut Vec<Placed<'n>>) -> i32 {
    let (column, mut row) = (from.0 + side, from.1);
    for node in nodes {
        placed.push(Placed { node, column, row, from });
        row = place(&node.next, (column, row), side, placed).max(row + 1);
    }
    row
}

/// The root's own `next` are its causes.
pub fn draw(root: &Node, reached: &[Node]) -> Markup {
    let mut placed = vec![Placed { node: root, column: 0, row: 0, from: (0, 0) }];
    let rows =
        place(&root.next, (0, 0), -1, &mut placed).max(place(reached, (0, 0), 1, &mut placed));
    let columns = || placed.iter().map(|placed| placed.column);
    let (first, last) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
    let corner = |(column, row): (i32, i32)| ((column - first) * COLUMN + 2, row * ROW + 2);
    let edge = |placed: &Placed<'_>| {
        let ends = [corner(placed.from), corner((placed.column, placed.row))];
        let [(x1, y1), (x2, y2)] = if placed.column < 0 { [ends[1], ends[0]] } else { ends };
        format!("M{} {}h14V{}H{}", x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2, x2 - 2)
    };
    html! {
        .graph tabindex="0" role="group" aria-label="The lineage as a graph. The lists below say the same." {
            svg width=((last - first) * COLUMN + WIDTH + 4) height=(rows.max(1) * ROW - 6) {
                marker #arrow viewBox="0 0 6 6" refX="5" refY="3" markerWidth="6" markerHeight="6" {
                    path d="M0 0L6 3L0 6z" {}
                }
                @for placed in &placed[1..] {
                    path.edge d=(edge(placed)) marker-end="url(#arrow)" {}
                }
                @for placed in &placed {
                    (tile(placed.node, corner((placed.column, placed.row)), placed.column == 0))
                }
            }
        }
    }
}

fn tile(node: &Node, (x, y): (i32, i32), is_root: bool) -> Markup {
    let origin = node.origin.map_or("", Origin::as_str);
    let mut caption = String::from_iter(node.caption.chars().take(CHARACTERS));
    caption.extend((caption.len() < node.caption.len()).then_some('…'));
    html! {
        g.node.(origin).root[is_root] {
            rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="5" {}
            // A viewport of its own clips the text to the box.
            svg x=(x + 8) y=(y) width=(WIDTH - 14) height=(HEIGHT) {
                @match node.id {
                    Some(id) => a href=(Address::of("/lineage", id)) {
                        text.kind y="17" { (node.kind) " " (format!("{id:.4}")) }
                    },
                    None => text.kind y="17" { (node.kind) },
                }
                text.origin x="100%" y="17" text-anchor="end" { (origin) }
                text.caption y="33" { (caption) }
            }
        }
    }
}
