//! The spellings that a tool might take for one target (rule 10).
//!
//! Doubt counts for sameness: two targets that share a count cost a refusal, while one target with
//! two counts has no limit.

use unicode_normalization::UnicodeNormalization;

use super::characters::{digit, is_invisible, is_word};
use super::numeral::{Doubt, Numeral};
use crate::model::Number;
use crate::model::value::Scientific;
use crate::policy::Names;

/// As [`loosest`], and one form for all of a service's listed spellings too.
pub(crate) fn target_name(services: &Names, text: &str) -> String {
    let loose = loosest(text);
    services.listed_name(text).or_else(|| services.listed_name(&loose)).map_or(loose, loosest)
}

/// One form for all of them.
pub(crate) fn loosest(text: &str) -> String {
    let text = plain(&percent_decoded(text));
    let path = resolved(&address(text.trim()));
    if let Some(number) = number(&path) {
        return number.canonical();
    }
    let name = squeezed(path.trim_matches(|c| !is_word(c)));
    match number(&name) {
        Some(number) => number.canonical(),
        None if name.is_empty() => text.trim().to_owned(),
        None => name,
    }
}

/// Without case, width, accents, invisible characters, or other scripts' forms of digits.
pub(super) fn plain(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
        return text.to_ascii_lowercase();
    }
    let folded = caseless::default_case_fold_str(&text.nfkd().collect::<String>());
    let kept = folded.chars().filter_map(|c| match c {
        '\u{300}'..='\u{36f}' => None,
        'ı' => Some('i'),
        '‐'..='―' | '−' => Some('-'),
        _ if c.is_whitespace() => Some(' '),
        _ if c.is_control() || is_invisible(c) => None,
        _ => digit(c).map_or(Some(c), |digit| char::from_digit(digit, 10)),
    });
    kept.collect()
}

pub(super) fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let escape = piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(escape.unwrap_or(b'%'));
        bytes.extend(piece.bytes().skip(escape.map_or(0, |_| 2)));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What a mailer or a web client would go by: no display name, tag, scheme or fragment.
fn address(text: &str) -> String {
    let named = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<'));
    let text = named.map(|(_, inner)| inner).filter(|inner| inner.contains('@')).unwrap_or(text);
    let text = text.trim_start_matches(['<', '"', '\'']);
    let link = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    let has_host =
        text.split(['/', '#']).next().is_some_and(|host| host.trim_matches('.').contains('.'));
    let text = link.or(has_host.then_some(text)).map_or_else(|| text.to_owned(), page);
    let text = text.trim_start_matches("mailto:").trim_start_matches("www.");
    match text.split_once('@') {
        Some((user, host)) => {
            let tagged = user.split_once('+').filter(|(name, _)| !name.is_empty());
            format!("{}@{host}", tagged.map_or(user, |(name, _)| name))
        }
        None => text.to_owned(),
    }
}

/// A link without a default port, a host's last dot or a fragment.
fn page(link: &str) -> String {
    // A fragment with a path in it names a page of an application.
    let link =
        link.split_once('#').filter(|(_, part)| !part.contains('/')).map_or(link, |(page, _)| page);
    let (host, path) = link.split_at(link.find('/').unwrap_or(link.len()));
    [host.trim_end_matches(":443").trim_end_matches(":80").trim_end_matches('.'), path].concat()
}

/// A path without its empty, `.` and `..` steps.
fn resolved(path: &str) -> String {
    let mut steps = Vec::new();
    for step in path.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

/// The number that `text` is apart from punctuation, as a person or a program might write it.
fn number(text: &str) -> Option<Scientific> {
    let text = text.replace('_', "");
    let text = text.trim_end_matches(|c| !is_word(c));
    let start = text.find(is_word)?;
    if let Some(hex) = text[start..].strip_prefix("0x") {
        return Some(Number::parse(&u128::from_str_radix(hex, 16).ok()?.to_string())?.scientific());
    }
    let (mantissa, power) = text.split_once('e').unwrap_or((text, "0"));
    let numeral = Numeral::all(mantissa).next()?;
    // A program reads `1.042` as a fraction, whatever a person would.
    let exponent = match numeral.doubt {
        Some(Doubt::Mark(other)) => other.min(numeral.exponent),
        Some(Doubt::Several) if numeral.figure.contains(',') => return None,
        _ => numeral.exponent,
    };
    let is_all =
        numeral.core.start <= start && numeral.core.start + numeral.figure.len() == mantissa.len();
    numeral.value(exponent + i32::from(power.parse::<i16>().ok()?)).filter(|_| is_all)
}

/// A name without the spaces, hyphens and underscores in it, or the zeros that pad its numbers.
fn squeezed(name: &str) -> String {
    let is_gap = |c: char| " -_()".contains(c);
    // Any grouping of a telephone number or a UUID will do, but `web-1-12` is not `web-11-2`.
    let mut kept = name.chars().filter(|&c| !is_gap(c));
    let is_serial = kept.clone().count() > 6 && kept.all(|c| c.is_ascii_hexdigit());
    let is_digit = |c: char| c.is_ascii_digit();
    let mut joined = String::new();
    for part in name.replace(' ', "").split(is_gap) {
        if !is_serial && joined.ends_with(is_digit) && part.starts_with(is_digit) {
            joined.push('-');
        }
        joined.push_str(part);
    }
    let mut unpadded = String::new();
    for c in joined.chars() {
        if is_digit(c) && unpadded.strip_suffix('0').is_some_and(|rest| !rest.ends_with(is_digit)) {
            unpadded.pop();
        }
        unpadded.push(c);
    }
    unpadded
}
