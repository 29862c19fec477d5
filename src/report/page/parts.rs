//! Small pieces that several sections use.

use std::borrow::Cow;

use maud::{Markup, html};

use crate::words::printable;

/// Users' text, in at most about `most` characters. It is for maud to escape.
pub fn text(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", printable(&text[..end])).into(),
        None => printable(text),
    }
}

/// "1,234,567".
pub fn grouped(count: impl TryInto<u64>) -> String {
    let mut digits = count.try_into().unwrap_or(u64::MAX).to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// "1,234 tasks".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = grouped(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

pub fn card(title: &str, figure: &str, remark: &str) -> Markup {
    html! { div { dt { (title) } dd { b { (figure) } small { (remark) } } } }
}

/// What stands in backticks is set as code.
pub fn note(words: impl AsRef<str>) -> Markup {
    let parts = words.as_ref().split('`').enumerate();
    html! { p.note { @for (index, part) in parts { @if index % 2 == 1 { code { (part) } } @else { (part) } } } }
}

/// A bar within a line of text.
pub fn meter(share: f64) -> Markup {
    html! {
        svg.meter aria-hidden="true" {
            rect.track width="100%" height="100%" {}
            rect.won width=(super::plot::place(share)) height="100%" {}
        }
    }
}

/// Panels of which the reader sees one at a time. Without the script, all are shown under their names.
pub fn choice(label: &str, panels: &[(String, Markup)], first: usize) -> Markup {
    html! {
        div.choice {
            @if !panels.is_empty() {
                label.control {
                    (label)
                    select autocomplete="off" disabled[panels.len() == 1] {
                        @for (index, (name, _)) in panels.iter().enumerate() { option selected[index == first] { (name) } }
                    }
                }
            }
            @for (index, (name, panel)) in panels.iter().enumerate() {
                div.panel.unchosen[index != first] { h4.plain { (name) } (panel) }
            }
        }
    }
}

/// Takes pieces for as long as they fit in `room` bytes, and the first in any case.
pub fn within<T>(room: usize, pieces: impl Iterator<Item = (T, Markup)>) -> Vec<(T, Markup)> {
    let mut used = 0;
    let fits = |(_, piece): &(T, Markup)| {
        let is_first = used == 0;
        used += piece.0.len();
        is_first || used <= room
    };
    pieces.take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_234_567].map(super::grouped),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
    }
}
