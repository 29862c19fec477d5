//! `report`: a sweep as one HTML page that needs no network. Charts are drawn here; the script only picks among them.

mod bins;
mod chronicle;
mod completion;
mod dataset;
mod effects;
mod failures;
mod heat;
mod load;
mod overview;
mod parts;
mod plot;
mod prediction;
mod results;
mod scale;
mod speculation;
mod table;
mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::chronicle::Chronicle;
use self::parts::text;
use crate::host::clock::unix_now;
use crate::store::{Result, Status, Sweep};
use crate::words::zoned_moment;

/// Whatever text the page holds, it can fetch nothing and send nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn page(sweep: Sweep, name: &str) -> Result<String> {
    let (folder, results) = (sweep.folder.clone(), results::section(&sweep)?);
    let (chronicle, stats) = Chronicle::read(sweep)?;
    let mut sections: [(&str, &str, Option<Markup>); 7] = [
        ("results", "Results", Some(results)),
        ("failures", "Failures", failures::section(&folder, &stats.tally, &chronicle.examples)),
        ("timeline", "Timeline", timeline::section(&chronicle)),
        ("completion", "Completion", completion::section(&chronicle)),
        ("resources", "Resources", overview::resources(&stats)),
        ("speculation", "Speculation", speculation::section(&stats.tally, &chronicle)),
        ("prediction", "Predictions", prediction::section(&stats, &chronicle)),
    ];
    if stats.counts[Status::Done] == 0 {
        sections.swap(0, 1);
    }
    let sections = || sections.iter().filter_map(|(id, title, body)| Some((id, title, body.as_ref()?)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (text(name, 80)) " · sweep report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (plot::definitions())
                (overview::header(&folder, name, &stats, &chronicle))
                nav { @for (id, title, _) in sections() { a href={ "#" (id) } { (title) } } }
                main { @for (id, title, body) in sections() { section id=(id) { h2 { (title) } (body) } } }
                footer { "Made by Sweepstake " (env!("CARGO_PKG_VERSION")) " at " (zoned_moment(unix_now())) "." }
                script type="module" { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    Ok(page.into_string())
}
