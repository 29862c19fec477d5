//! `sweepstake report`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output;
use super::target::Target;
use crate::report::console::say;
use crate::report::page::page;
use crate::words;

/// Write one HTML page of results, timeline and failures, which needs no network.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Write to this file; by default to stdout, or to NAME.report.html if that is a terminal.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let ending = self.output.as_ref().and_then(|path| Some(path.extension()?.to_str()?.to_lowercase()));
        if let Some(other @ ("pdf" | "png" | "svg" | "md" | "docx" | "csv" | "json" | "yaml" | "yml")) =
            ending.as_deref()
        {
            anyhow::bail!(
                "the report is an HTML page, not a .{other} file; a browser can print it, and `export` gives data"
            );
        }
        let loaded = self.target.read()?;
        let sweep = loaded.open()?;
        let name = loaded.folder.root().file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".sweep").unwrap_or(&name);
        let unasked =
            (self.output.is_none() && io::stdout().is_terminal()).then(|| format!("{name}.report.html").into());
        let path = self.output.as_ref().or(unasked.as_ref()).map(PathBuf::as_path);
        path.map_or(Ok(()), |path| output::refuse_own(path, &loaded, &sweep))?;
        let page = page(sweep, name)?;
        output::write(path, |mut to| Ok(to.write_all(page.as_bytes()).and_then(|()| to.flush())?))?;
        unasked.inspect(|path| say(format!("wrote {}", words::path(path))));
        Ok(ExitCode::SUCCESS)
    }
}
