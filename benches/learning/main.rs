//! How well and how cheaply descriptions learn: `cargo bench --bench learning -- [TRACES]`.
//!
//! TRACES is a folder with `sweeps/`, `machines/`, `memory/` or `queues/` in it; `docs/descriptions.md` gives their columns.
//! Without it, only the cost is measured.

mod cost;
mod memory;
mod time;
mod wait;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sweepstake::spec::Source;
use sweepstake::spec::table::Table;

fn main() -> Result<()> {
    let Some(folder) = std::env::args_os().skip(1).find(|argument| argument != "--bench").map(PathBuf::from) else {
        cost::measure()?;
        wait::cost();
        return Ok(());
    };
    let timed: Vec<_> = tables(&folder, "sweeps")?.into_iter().chain(tables(&folder, "machines")?).collect();
    let sized = tables(&folder, "memory")?;
    let queued = tables(&folder, "queues")?;
    let kinds = "sweeps/, machines/, memory/ or queues/";
    ensure!(timed.len() + sized.len() + queued.len() > 0, "{} has no {kinds} with CSV files", folder.display());
    cost::measure()?;
    time::measure(&timed)?;
    if !sized.is_empty() {
        memory::measure(&sized)?;
    }
    wait::measure(&queued)?;
    wait::cost();
    Ok(())
}

/// Each with its name, sorted.
fn tables(folder: &Path, kind: &str) -> Result<Vec<(String, Table)>> {
    let mut paths: Vec<PathBuf> =
        folder.join(kind).read_dir().into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    paths.sort();
    let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    paths.iter().map(|path| Ok((name(path), Table::parse(&Source::read(path)?)?))).collect()
}

fn numbers(table: &Table, name: &str) -> Result<Vec<f64>> {
    let column = table.column(name).with_context(|| format!("there is no column `{name}`"))?;
    let parse = |row| table.cell(row, column).parse().with_context(|| format!("`{name}` on line {}", table.line(row)));
    (0..table.len()).map(parse).collect()
}
