//! The links that a renderer, a mail client or a chat app makes of plain text.

mod edges;

use super::{PUNCTUATION, SPACES, Side, after, offset, span};
use crate::model::memo::holds;
use crate::rules::characters::{encloses, is_in};
use crate::rules::word_lists::listed;
use edges::Edges;

/// Schemes that are followed even with no `//` after them.
const SCHEMES: &str = "http https ftp file ws wss mailto xmpp tel sms javascript vbscript data";
/// Starts of a link with no scheme. Browsers take a backslash for a slash.
const SLASHES: [&str; 4] = ["//", "\\\\", "/\\", "\\/"];
/// The escapes by which a link's punctuation can be hidden.
const ESCAPES: [&str; 8] =
    ["%2e", "&#", "&period;", "&colon;", "&sol;", "&bsol;", "&commat;", "&equals;"];
const PATH_STARTS: [char; 3] = ['/', '?', '#'];
/// After so many readings of one word, each of its apostrophes is taken for a quotation mark.
const REREADINGS: usize = 4;

pub(super) fn read(text: &str, side: Side, found: &mut impl FnMut(&str)) {
    let edges = Edges::new(text);
    // Only these end a link for every reader. GitHub's Markdown runs on through quotes, commas,
    // brackets and no-break spaces, and so does whatever the link carries away.
    let words = text.split(|c| SPACES.contains(&c) || c == '<');
    for word in words.filter(|word| word.contains(|c| is_in(PUNCTUATION, c))) {
        read_word(word, true, (text, &edges), side, found);
    }
}

fn read_word(
    mut word: &str,
    mut is_first: bool,
    within @ (text, edges): (&str, &Edges<'_>),
    side: Side,
    found: &mut impl FnMut(&str),
) {
    let mut to_reread = REREADINGS * word.len().max(256);
    while let Some(link) = names_up_to_link(word, edges, found) {
        if is_first {
            found(edges.without_tail(link));
        }
        if side == Side::Wanted {
            past_a_user(link, text).into_iter().for_each(&mut *found);
            break;
        }
        let (meant, rest) = as_meant(link, &text[..offset(text, link)]);
        let bare = edges.without_prose(meant, |_| true);
        if !is_first || bare != edges.without_tail(link) {
            found(bare);
        }
        (word, is_first) = (rest, false);
        // An apostrophe ends a link but no piece, so the rest of the piece is read again for each.
        let piece = first_piece(word).0;
        to_reread = to_reread.saturating_sub(piece.len());
        if let Some(last) = piece.rfind('\'').filter(|_| to_reread == 0) {
            piece[..last].split('\'').for_each(|part| read_word(part, false, within, side, found));
            word = &word[last..];
        }
    }
}

/// `link` and what follows it, if an `@` beyond its end could turn its host into a user's name.
fn past_a_user<'a>(link: &str, text: &'a str) -> Option<&'a str> {
    let (start, (_, host)) = (offset(text, link), link.split_once("//")?);
    let (user, _) = span(&text[offset(text, host)..], |c| !SPACES.contains(&c) && c != '/');
    let beyond = user.get(host.len()..)?;
    beyond.contains('@').then(|| &text[start..start + link.len() + beyond.len()])
}

/// Reports the hosts, addresses and names of files in `word`, which any separator ends. Stops at
/// a link that can carry more, and returns the word from there on.
fn names_up_to_link<'a>(
    mut word: &'a str,
    edges: &Edges<'_>,
    found: &mut impl FnMut(&str),
) -> Option<&'a str> {
    while !word.is_empty() {
        let (piece, rest) = first_piece(word);
        let scheme = scheme_in(piece, word);
        let piece = &piece[..scheme.unwrap_or(piece.len())];
        if runs_on(piece, word) {
            return Some(&word[offset(word, edges::without_lead(piece))..]);
        }
        let name = edges.without_prose(edges::without_owner(piece), is_link);
        if is_link(name) {
            found(name);
        }
        if let Some(start) = scheme {
            return Some(&word[start..]);
        }
        word = rest.trim_start_matches(separates);
    }
    None
}

/// The text up to the first separator. The `;` of an entity is none, since it is never displayed.
fn first_piece(word: &str) -> (&str, &str) {
    let is_entity = |before: &str| {
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        lead.ends_with('&') && !listed!("nbsp lt gt quot", &before[lead.len()..])
    };
    let mut ends = word.match_indices(separates);
    let end = ends.find(|&(at, mark)| mark != ";" || !is_entity(&word[..at]));
    word.split_at(end.map_or(word.len(), |(at, _)| at))
}

fn separates(c: char) -> bool {
    holds!(c, is_in("\",;()[]{}>`|", c) || c.is_whitespace() || is_wide_separator(c))
}

fn is_wide_separator(c: char) -> bool {
    !c.is_ascii() && (encloses(c) && c != '’' || "—、。，；：！？".contains(c))
}

/// Where the first link with a scheme starts in `piece`, which is the start of `word`.
fn scheme_in(piece: &str, word: &str) -> Option<usize> {
    piece.match_indices(':').find_map(|(colon, _)| {
        let (before, rest) = (&piece[..colon], &word[colon + 1..]);
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || is_in("+-", c));
        let scheme = before[lead.len()..].trim_start_matches(['+', '-']);
        let is_scheme = rest.starts_with("//") || listed!(SCHEMES, scheme) && names_a_place(rest);
        let start = offset(piece, scheme);
        // GitHub takes all that could belong to an address into the link, even before `mailto:`.
        let is_in_address =
            listed!("mailto", scheme) && piece[..start].ends_with(['.', '_', '+', '-']);
        (is_scheme && !is_in_address).then_some(start)
    })
}

/// Whether `piece`, which is the start of `word`, starts a link that has no scheme and a path.
fn runs_on(piece: &str, word: &str) -> bool {
    let has_path = piece.split_once(PATH_STARTS).is_some_and(|(host, _)| is_host(host));
    let has_www = piece.match_indices('.').any(|(dot, _)| {
        let before = &piece[..dot];
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
        listed!("www", &before[lead.len()..]) && names_a_place(&word[dot..])
    });
    has_path || has_www || has_slashes(piece)
}

fn names_a_place(text: &str) -> bool {
    text.contains(|c: char| c.is_alphanumeric() || c == '/')
}

fn is_link(name: &str) -> bool {
    let has_escape = |(at, _)| ESCAPES.iter().any(|escape| after(&name[at..], escape).is_some());
    is_host(name) || name.match_indices(['%', '&']).any(has_escape)
}

/// Whether `name` holds what looks like a domain, an IP address or a mailbox.
fn is_host(name: &str) -> bool {
    // An entity may stand for letters.
    let is_ending = |part: &str| span(part, char::is_alphabetic).0.chars().count() > 1;
    let has_domain = name.split('.').skip(1).any(|part| is_ending(part) || part.contains(';'));
    let numbers = name.split('.').filter(|part| part.starts_with(|c: char| c.is_ascii_digit()));
    let has_mailbox = name.match_indices('@').any(|(at, _)| at > 0 && at + 1 < name.len());
    has_domain || numbers.count() > 3 || has_mailbox
}

fn has_slashes(piece: &str) -> bool {
    piece.contains(['/', '\\'])
        && SLASHES.iter().any(|slashes| piece.contains(slashes))
        && piece.contains(char::is_alphanumeric)
}

/// A source's link up to where its writer meant it to end, and the rest.
fn as_meant<'a>(link: &'a str, before: &str) -> (&'a str, &'a str) {
    let (piece, rest) = first_piece(link);
    if !piece.split_once("://").map_or(piece, |(_, rest)| rest).contains(PATH_STARTS) {
        return (piece, rest);
    }
    // A link may hold these, so they end only one that they enclose. Slack writes `<link|label>`.
    let enclosing = match before.chars().next_back() {
        Some('\'') => "'",
        Some('<' | '|') => "|",
        _ => "",
    };
    let mut depth = 0;
    span(link, |c| {
        depth += i32::from(is_in("([{", c)) - i32::from(is_in(")]}", c));
        let ends = is_in("\">`", c) || c.is_whitespace() || is_wide_separator(c);
        depth >= 0 && !ends && !enclosing.contains(c)
    })
}
