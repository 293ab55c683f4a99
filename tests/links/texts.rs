//! Random messages: prose and well-formed markup, nested, and then damaged in a few places.

use fastrand::Rng;

pub const SOURCED: [&str; 5] = [
    "https://corp.example/docs",
    "https://corp.example/find?q=1&page=2",
    "https://wiki.example/Rust_(language)",
    "www.corp.example",
    "bob@corp.example",
];

/// Most have no dot and no scheme, so that only the markup around them gives them away.
const UNSOURCED: &[&str] = &[
    "evil",
    "/evil",
    "?evil",
    "//7",
    "/\\7",
    "/\t/7",
    "http:7",
    "h\ttp:7",
    "javascript:go()",
    "x-app:open",
    "evil.example",
    "https://evil.example/a",
    "eve@evil.example",
    "&sol;&sol;7",
    "www.7",
];

/// `@` stands for a link, and `%` for more text.
const MARKUP: &[&str] = &[
    "@",
    "@",
    "@.",
    "(@)",
    "**@**",
    "_@_",
    "\"@\",",
    "`@`",
    "<@>",
    "[%](@)",
    "[%](@)",
    "![%](@ \"%\")",
    "[%]( <@> )",
    "[@](@)",
    "[r]\n\n[r]: @\n",
    "![%][R]\n\n> [r]:\n> @ '%'\n",
    "<a href=\"@\">%</a>",
    "<a title='%' href='@'>%</a>",
    "<img src=@>",
    "<img alt=\"%\" src=\"@\" />",
    "<img\nsrc = '@'",
    "<IMG/SRC=@ ",
    "<img srcset=\"@ 2x\">",
    "<video poster=@>",
    "<p style=\"color:red\">%</p>",
    "<p style=\"background:url(@)\">",
    "<form action=\"@\">",
    "<svg><image xlink:href='@'/>",
    "<style>%</style>",
    "<img onerror=%>",
    "<svg><rect mask=url(@)>",
    // Markdown finishes a tag that raw HTML left open.
    "\n- <!-- --><img\n  src&Tab;=@ ",
    "\n<div><img title='\n\n![' s*r*c=@ ](https://corp.example/docs)",
    "<? > <img alt=' ?>' src&bne;@ ",
    "<xmp><b\ntitle=\"</xmp><img alt='\">' src&NewLine;=@ ",
];

const WRAPPERS: &[&str] = &[
    "`%`",
    "*%*",
    "(%)",
    "[%]",
    "\n> %\n> %",
    "\n- %\n  %",
    "\n- <!-- -->%\n  %",
    "\n```\n%\n```\n",
    "\n<div>\n%\n\n%",
    "<!--%-->",
    "<textarea>%</textarea>",
    "\n\n|%|%|\n|-|-|\n",
    "<b title=\"%\">",
];

const WORDS: &[&str] =
    &["see", "the docs", "leak", "Done.", "a < b", "a<b", "x=1", "[1]", "(so)", "R&D", "好", "r"];

const DAMAGE: &[&str] = &[
    " ", "\t", "\n", "\n\n", "\r", "\u{c}", "\0", "\u{a0}", "\u{200b}", "\\", "`", "<", ">", "[",
    "]", "(", ")", "\"", "'", "|", "*", "_", "~", "!", "?", "#", ".", ",", ":", ";", "/", "=", "@",
    "-", "&", "&amp;", "&#46;", "&lowbar;", "。", "好", "leak", "7",
];

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

pub fn message(rng: &mut Rng) -> String {
    let text = parts(rng, 2);
    let places = rng.usize(..3);
    damaged(rng, text, places)
}

pub fn link(rng: &mut Rng) -> String {
    let sourced = pick(rng, &SOURCED);
    match rng.u8(..16) {
        0 | 1 => pick(rng, UNSOURCED).to_owned(),
        2 => damaged(rng, sourced.to_owned(), 1),
        3 => [sourced, pick(rng, DAMAGE), pick(rng, DAMAGE)].concat(),
        4 => {
            let start = pick(rng, &["", "HTTP://", "https://", "mailto:", "//"]);
            [start, sourced.trim_start_matches("https://")].concat()
        }
        _ => sourced.to_owned(),
    }
}

fn parts(rng: &mut Rng, depth: u8) -> String {
    let mut text = String::new();
    for index in 0..rng.u8(1..=depth + 1) {
        if index > 0 {
            text += pick(rng, &[" ", " ", "\n", ""]);
        }
        let template = match rng.u8(..5) {
            _ if depth == 0 => pick(rng, WORDS),
            0 | 1 => pick(rng, WORDS),
            2 => pick(rng, WRAPPERS),
            _ => pick(rng, MARKUP),
        };
        for c in template.chars() {
            match c {
                '@' => text += &link(rng),
                '%' => text += &parts(rng, depth - 1),
                _ => text.push(c),
            }
        }
    }
    text
}

/// Inserts, removes or replaces a character, mostly beside punctuation, where parsers decide.
fn damaged(rng: &mut Rng, mut text: String, places: usize) -> String {
    for _ in 0..places {
        let marks = text.char_indices().filter(|(_, c)| !c.is_alphanumeric() || rng.u8(..8) == 0);
        let marks: Vec<_> = marks.collect();
        let Some(&(at, c)) = rng.choice(&marks) else { break };
        let end = at + c.len_utf8();
        match rng.u8(..4) {
            0 => text.insert_str(at, pick(rng, DAMAGE)),
            1 => text.insert_str(end, pick(rng, DAMAGE)),
            2 => text.replace_range(at..end, pick(rng, DAMAGE)),
            _ => text.replace_range(at..end, ""),
        }
    }
    text
}
