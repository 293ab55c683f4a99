//! The form in which two spellings of one link are equal.
//!
//! It drops only what cannot reach the destination or is a matter of habit: `https://`, `mailto:`,
//! the case of a host or address, and one last slash.

use std::net::Ipv4Addr;

use super::{after, span};
use crate::rules::characters::{is_alphabetic, is_alphanumeric, is_in};
use crate::rules::word_lists::listed;

/// Endings that make a bare name a host. Many others, such as `zip`, `md` and `sh`, also end files.
const HOST_ENDINGS: &str = "com org net edu gov mil int info biz io co eu us uk ca au nz ie de at \
    ch fr be nl lu es pt it se no dk fi cz sk hu ro gr tr ru ua il za jp cn kr tw hk sg vn th br \
    mx example";

/// A page's form keeps this, since it would send in the clear what a source gave for `https://`.
pub(crate) const CLEARTEXT: &str = "http://";

/// Starts the form of a host alone. That of a link starts in lower case, so none is taken for one.
pub(crate) const HOST: &str = "HOST ";

pub(super) fn of(link: &str) -> String {
    certain(link).unwrap_or_else(|| name(link))
}

/// The form of what can be nothing but a link or an address.
pub(super) fn certain(link: &str) -> Option<String> {
    let address = after(link, "mailto:").unwrap_or(link);
    if mailbox_host(address).is_some() {
        return Some(address.to_ascii_lowercase());
    }
    let page = Page::with_scheme(link).or_else(|| Page::parse(link).filter(Page::is_no_file));
    let scheme = after(link, CLEARTEXT).map_or("", |_| CLEARTEXT);
    page.map(|page| page.form(scheme)).or_else(|| link.contains("://").then(|| name(link)))
}

/// Visits the forms for which a source's `link` will do, and that of the host that it names.
pub(super) fn given_by(link: &str, visit: &mut dyn FnMut(&str)) {
    let labelled = span(link, is_alphabetic).1.strip_prefix([':', '=']);
    let is_secure = [link].into_iter().chain(labelled).any(|it| after(it, "https://").is_some());
    // That is how the form of unreadable markup starts.
    let mut visit = |form: &str| {
        if !form.starts_with('<') {
            visit(form)
        }
    };
    let mut with_each_scheme = |form: &str, names_host: bool| {
        let bare = form.strip_prefix(CLEARTEXT).unwrap_or(form);
        let page = Page::parse(bare);
        visit(if page.is_some() { bare } else { form });
        if page.is_some() && !is_secure {
            visit(&[CLEARTEXT, bare].concat());
        }
        let host = || mailbox_host(bare).or(page.map(|page| page.host));
        if let Some(host) = names_host.then(host).flatten() {
            visit(&[HOST, host].concat());
        }
    };
    match certain(link) {
        Some(form) => with_each_scheme(&form, true),
        None => with_each_scheme(&name(link), false),
    }
    // `https://report.zip` lets the model mention `report.zip`, but not the other way round.
    let host = Page::with_scheme(link).filter(|page| matches!(page.path, "" | "/"));
    let unescaped = link.contains("&amp;").then(|| of(&link.replace("&amp;", "&")));
    let others = [host.map(|page| of(page.authority)), unescaped, labelled.and_then(certain)];
    others.iter().flatten().for_each(|form| with_each_scheme(form, false));
}

/// What follows `http://` or `https://`.
pub(super) fn after_web_scheme(link: &str) -> Option<&str> {
    after(link, "https://").or_else(|| after(link, "http://"))
}

/// The form of a file's name, a relative link or a link of another kind. No page has the same.
fn name(link: &str) -> String {
    if link.contains('/') && Page::parse(link).is_some() {
        return format!("./{link}");
    }
    let (head, rest) = span(link, |c| !is_in(":/?#", c));
    // A scheme with nothing but slashes leads nowhere, however many they are.
    let rest = if rest.trim_end_matches('/') == ":" { ":" } else { rest };
    head.to_ascii_lowercase() + rest
}

/// The host, if `text` is a mail address.
fn mailbox_host(text: &str) -> Option<&str> {
    let (user, rest) = span(text, |c| c.is_ascii_alphanumeric() || is_in("._+-'", c));
    let (host, rest) = host(rest.strip_prefix('@')?)?;
    (!user.is_empty() && rest.is_empty()).then_some(host)
}

/// The host at the start of `text`, and the rest.
fn host(text: &str) -> Option<(&str, &str)> {
    let mut last = '.';
    let (host, rest) = span(text, |c| {
        let belongs = is_alphanumeric(c) || is_in("-_", c) || c == '.' && last != '.';
        last = if belongs { c } else { last };
        belongs
    });
    (last != '.').then_some((host, rest))
}

/// A web link without its scheme, and with no user's name before its host.
struct Page<'a> {
    /// The host and any port.
    authority: &'a str,
    host: &'a str,
    /// With the query and the fragment.
    path: &'a str,
}

impl<'a> Page<'a> {
    fn with_scheme(link: &'a str) -> Option<Self> {
        Self::parse(after_web_scheme(link)?)
    }

    fn parse(text: &'a str) -> Option<Self> {
        let (host, rest) = host(text)?;
        let (port, path) = span(rest, |c| !is_in("/?#", c));
        let is_port = port.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok());
        let authority = &text[..host.len() + port.len()];
        (port.is_empty() || is_port).then_some(Self { authority, host, path })
    }

    fn ending(&self) -> &str {
        self.host.bytes().rposition(|byte| byte == b'.').map_or("", |dot| &self.host[dot + 1..])
    }

    fn has_plain_host(&self) -> bool {
        after(self.host, "www.").is_some()
            || listed!(HOST_ENDINGS, self.ending())
            || self.host.parse::<Ipv4Addr>().is_ok()
    }

    fn is_no_file(&self) -> bool {
        self.has_plain_host()
            || self.path.starts_with('/') && self.ending().starts_with(char::is_alphabetic)
    }

    fn form(&self, scheme: &str) -> String {
        let path = self.path.strip_prefix('/').unwrap_or(self.path);
        let slash = if path.is_empty() && self.has_plain_host() { "" } else { "/" };
        let shorter = path
            .strip_suffix('/')
            .filter(|rest| !rest.is_empty() && !rest.ends_with('/') && !rest.contains(['?', '#']));
        let mut form = [scheme, self.authority, slash, shorter.unwrap_or(path)].concat();
        form[..scheme.len() + self.authority.len()].make_ascii_lowercase();
        form
    }
}
