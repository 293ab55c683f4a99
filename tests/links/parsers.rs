//! Where a text leads, by two Markdown renderers and an HTML tokenizer.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// Where the text is displayed.
pub const PAGE: &str = "https://reader.invalid/inbox/";

#[derive(Debug, PartialEq)]
pub enum Destination {
    /// By markup.
    Written(String),
    /// Only by GitHub's rules for links in prose.
    Guessed(String),
    /// A script, a style or a form, which can lead anywhere.
    Program(String),
}

pub fn destinations(text: &str) -> Vec<Destination> {
    let pages = [text.to_owned(), pulldown(text), comrak(text, false)];
    let mut found: Vec<_> = pages.iter().flat_map(|page| in_html(page)).collect();
    for destination in in_html(&comrak(text, true)) {
        match destination {
            _ if found.contains(&destination) => {}
            Destination::Written(link) => found.push(Destination::Guessed(unescaped(&link))),
            other => found.push(other),
        }
    }
    found
}

fn pulldown(text: &str) -> String {
    let parser = pulldown_cmark::Parser::new_ext(text, pulldown_cmark::Options::ENABLE_TABLES);
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, parser);
    html
}

fn comrak(text: &str, autolinks: bool) -> String {
    let mut options = comrak::Options::default();
    options.render.r#unsafe = true;
    options.extension.autolink = autolinks;
    options.extension.table = autolinks;
    options.extension.strikethrough = autolinks;
    comrak::markdown_to_html(text, &options)
}

/// Undoes a renderer's percent-encoding.
fn unescaped(link: &str) -> String {
    let pair = format!("={}", link.replace('&', "%26").replace('+', "%2B"));
    url::form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value).collect()
}

fn in_html(html: &str) -> Vec<Destination> {
    // The page goes on after the text, and closes any tag that was left open.
    let page = format!("{html}\n<p class='a' id=\"b\">");
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut found = Vec::new();
    for Ok(token) in Tokenizer::new_with_emitter(&page, emitter) {
        let Token::StartTag(tag) = token else { continue };
        let element = String::from_utf8_lossy(&tag.name);
        if ["script", "style"].contains(&&*element) {
            found.push(Destination::Program(element.to_string()));
        }
        for (name, value) in &tag.attributes {
            let value = String::from_utf8_lossy(value).into_owned();
            found.extend(match &*String::from_utf8_lossy(name) {
                _ if value.is_empty() => None,
                "href" | "xlink:href" | "src" | "srcset" | "poster" | "background" | "data" => {
                    Some(Destination::Written(value))
                }
                "action" | "formaction" | "ping" | "srcdoc" | "onerror" | "http-equiv" => {
                    Some(Destination::Program(value))
                }
                "style" if value.contains(['(', '\\']) => Some(Destination::Program(value)),
                "mask" if value.starts_with("url(") => Some(Destination::Program(value)),
                _ => None,
            });
        }
    }
    found
}
