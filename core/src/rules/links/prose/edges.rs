//! What a sentence puts right beside a link: emphasis, brackets, a full stop, or words in a script
//! that has no spaces.
//!
//! Some reader will take each of these for a part of the link. So only as much is set aside as a
//! sentence needs, which is too little to spell a message.

use std::cell::OnceCell;

use crate::rules::characters::{is_terminal, is_unspaced};
use crate::rules::links::{offset, span};

/// The most marks that may follow a link, as in `(**link**).`
const TAIL: usize = 3;
/// One of them may be a stop, of which these count as one.
const LONG_STOPS: [&str; 5] = ["...", "!!!", "!!", "??", "?!"];
/// A host's name may go on through these, which all become a dot in it.
const DOTS: [char; 5] = ['.', '．', '｡', '﹒', '․'];
/// The others must close what the text opened.
const PAIRS: [(&str, &str); 23] = [
    ("**", "**"),
    ("*", "*"),
    ("__", "__"),
    ("_", "_"),
    ("~~", "~~"),
    ("`", "`"),
    ("|", "|"),
    ("\"", "\""),
    ("'", "'"),
    ("(", ")"),
    ("[", "]"),
    ("{", "}"),
    ("<", ">"),
    ("“", "”"),
    ("„", "“"),
    ("‘", "’"),
    ("«", "»"),
    ("»", "«"),
    ("（", "）"),
    ("「", "」"),
    ("『", "』"),
    ("【", "】"),
    ("《", "》"),
];

pub(super) struct Edges<'a> {
    text: &'a str,
    /// Where each of [`PAIRS`] is first opened.
    opened: [OnceCell<Option<usize>>; PAIRS.len()],
}

impl<'a> Edges<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, opened: Default::default() }
    }

    /// `piece` without all that is set aside, on both sides. Words in an unspaced script are set
    /// aside only from what is a link without them, since a host may be written in one too.
    pub(super) fn without_prose<'p>(&self, piece: &'p str, is_link: fn(&str) -> bool) -> &'p str {
        let whole = self.without_tail(without_emphasis(piece));
        let inner = without_lead(whole).trim_end_matches(is_unspaced);
        if inner == whole || inner.ends_with(DOTS) {
            return whole;
        }
        let inner = self.without_tail(inner);
        let is_latin = |c: char| c.is_ascii_alphanumeric();
        let stands_alone = inner.starts_with(is_latin) && inner.ends_with(is_latin);
        if stands_alone && is_link(inner) { inner } else { whole }
    }

    /// `link`, which is a slice of the text, without the marks that follow it.
    pub(super) fn without_tail<'p>(&self, mut link: &'p str) -> &'p str {
        let mut has_stopped = false;
        for _ in 0..TAIL {
            if link.is_empty() || link.ends_with(char::is_alphanumeric) {
                break;
            } else if let Some(rest) = without_stop(link).filter(|_| !has_stopped) {
                (link, has_stopped) = (rest, true);
            } else if let Some(rest) = self.without_closer(link) {
                link = rest;
            } else {
                break;
            }
        }
        link
    }

    fn without_closer<'p>(&self, link: &'p str) -> Option<&'p str> {
        PAIRS.iter().zip(&self.opened).find_map(|(&(open, close), opened)| {
            let rest = strip_suffix(link, close)?;
            let opened = (*opened.get_or_init(|| first_opened(self.text, open, close)))?;
            let is_own = open != close && rest.matches(open).count() > rest.matches(close).count();
            (opened < offset(self.text, link) && !is_own).then_some(rest)
        })
    }
}

/// The last byte rules out nearly all of a list of endings, with no call to compare more.
fn strip_suffix<'p>(link: &'p str, end: &str) -> Option<&'p str> {
    (link.bytes().last() == end.bytes().last()).then(|| link.strip_suffix(end))?
}

/// Other scripts double a mark, as in `।।` or `……`. Two of ASCII's may be a path's `..`.
fn without_stop(link: &str) -> Option<&str> {
    LONG_STOPS.iter().find_map(|stop| strip_suffix(link, stop)).or_else(|| {
        let stop = link.chars().next_back().filter(|&c| is_terminal(c))?;
        let rest = link.strip_suffix(stop)?;
        let is_doubled = |_: &&str| !stop.is_ascii() && !DOTS.contains(&stop);
        Some(rest.strip_suffix(stop).filter(is_doubled).unwrap_or(rest))
    })
}

/// A mark that both opens and closes opens only at the start of a word.
fn first_opened(text: &str, open: &str, close: &str) -> Option<usize> {
    text.match_indices(open).map(|(at, _)| at).find(|&at| {
        open != close
            || !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric())
                && !text[at + open.len()..].starts_with(char::is_whitespace)
    })
}

/// `piece` without the words in an unspaced script and the emphasis that come before a Latin name.
pub(super) fn without_lead(piece: &str) -> &str {
    // Korean has no space before a particle, but it has one before a name.
    let is_lead = |c| is_unspaced(c) && !('가'..='힣').contains(&c);
    let inner = without_emphasis(piece.trim_start_matches(is_lead));
    if inner.starts_with(|c: char| c.is_ascii_alphanumeric()) { inner } else { piece }
}

/// A mark that nothing closes may belong to the name, as in `_dmarc.corp.example`.
fn without_emphasis(piece: &str) -> &str {
    let piece = piece.strip_prefix(['¿', '¡']).unwrap_or(piece);
    let (lead, rest) = span(piece, |c| "*_~'".contains(c));
    let tail = &rest[rest.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).len()..];
    let is_closed = ["*", "_", "~"].iter().all(|mark| !lead.contains(mark) || tail.contains(mark));
    if is_closed || lead == "**" { rest } else { piece }
}

/// `piece` without an `'s`.
pub(super) fn without_owner(piece: &str) -> &str {
    piece.strip_suffix("'s").or_else(|| piece.strip_suffix("’s")).unwrap_or(piece)
}
