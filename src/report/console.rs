//! What a run shows on stderr while it goes: a live line on a terminal, and plain lines elsewhere.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::engine::News;
use crate::store::{Standing, Status};
use crate::words::{self, count, duration, printable};

const TAIL_LINES: usize = 12;

/// Writes some lines to stderr, with any terminal escapes spelled out. A closed terminal is no reason to stop.
pub fn say(line: impl std::fmt::Display) {
    let text: String = line.to_string().split('\n').map(|line| format!("{}\n", printable(line))).collect();
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub struct Console {
    /// Only on a terminal.
    bar: Option<ProgressBar>,
    quiet: bool,
    began: Instant,
    next_line: Duration,
}

impl Console {
    /// The thread ends when the sender is dropped. A quiet console shows only failures and warnings.
    pub fn start(quiet: bool) -> (Sender<News>, JoinHandle<()>) {
        let style = ProgressStyle::with_template("[{bar:16}] {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        let is_traced = tracing::enabled!(tracing::Level::DEBUG);
        let bar = (!quiet && !is_traced && std::io::stderr().is_terminal() && !bar.is_hidden()).then_some(bar);
        let mut console = Console { bar, quiet, began: Instant::now(), next_line: Duration::from_secs(2) };
        let (sender, news) = mpsc::channel();
        let thread = thread::spawn(move || {
            news.into_iter().for_each(|news| console.show(news));
            console.bar.inspect(|bar| bar.finish_and_clear());
        });
        (sender, thread)
    }

    fn show(&mut self, news: News) {
        let text = match news {
            News::Standing(_) | News::Note(_) | News::Overtaken { .. } if self.quiet => return,
            News::Standing(standing) => return self.show_progress(&standing),
            News::Note(note) => format!("note: {}", printable(&note)),
            News::Warning(warning) => format!("warning: {}", printable(&warning)),
            News::Overtaken { label, resource, seconds, rival_resource, rival_seconds } => printable(&format!(
                "overtaken: {label} had run for {} on {rival_resource}; then a replica did it in {} on {resource}",
                duration(rival_seconds),
                duration(seconds)
            ))
            .into_owned(),
            News::Failure { label, resource, cause, stderr_tail, out } => {
                let heading = printable(&format!("failed: {label} on {resource}: {cause}")).into_owned();
                let kept = out.map(|out| format!("\n  its files are in {}", words::path(&out)));
                heading + &quoted_tail(&stderr_tail) + &kept.unwrap_or_default()
            }
        };
        match &self.bar {
            Some(bar) => bar.suspend(|| say(text)),
            None => say(text),
        }
    }

    fn show_progress(&mut self, standing: &Standing) {
        let (counts, elapsed) = (standing.counts(), self.began.elapsed());
        let mut line = counts.to_string();
        if standing.replicas > 0 {
            line += &format!(", {}", count(standing.replicas, "replica"));
        }
        if let Some(forecast) = standing.forecast {
            line += &format!("; ends in {}", words::time_left(forecast, standing.at));
        }
        if let Some(bar) = &self.bar {
            bar.set_length(counts.total());
            bar.set_position(counts.total() - counts[Status::Pending] - counts[Status::Running]);
            bar.set_message(line);
        } else if elapsed >= self.next_line {
            // A log of a long sweep stays short.
            self.next_line = elapsed + (elapsed / 4).clamp(Duration::from_secs(5), Duration::from_secs(600));
            say(format!("[{}] {line}", duration(elapsed.as_secs_f64())));
        }
    }
}

fn quoted_tail(stderr: &str) -> String {
    let lines = super::tail::lines(stderr.trim_end());
    lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|line| format!("\n  | {line}")).collect()
}
