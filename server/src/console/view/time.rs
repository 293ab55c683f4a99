//! Times. All are in UTC, as in the log and on a terminal.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

pub fn format(time: SystemTime, pattern: &str) -> String {
    jiff::Timestamp::try_from(time)
        .map(|time| time.strftime(pattern).to_string())
        .unwrap_or_default()
}

/// In its largest unit.
pub fn length(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn at(time: SystemTime, pattern: &str) -> Markup {
    html! {
        time datetime=(format(time, "%FT%TZ")) title=(format(time, "%F %T UTC")) {
            (format(time, pattern))
        }
    }
}

/// The script keeps this and [`left`] up to date by the server's clock, and not the browser's.
pub fn ago(time: SystemTime) -> Markup {
    let age = time.elapsed().unwrap_or_default();
    html! {
        time datetime=(format(time, "%FT%TZ")) title=(format(time, "%F %T UTC"))
            data-age=(age.as_secs()) {
            (length(age)) " ago"
        }
    }
}

pub fn left(deadline: SystemTime) -> Markup {
    let left = deadline.duration_since(SystemTime::now()).unwrap_or_default();
    html! {
        time.left datetime=(format(deadline, "%FT%TZ")) data-left=(left.as_secs()) {
            @if left.as_secs() == 0 { "no time left" } @else { (length(left)) " left" }
        }
    }
}
