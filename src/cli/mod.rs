//! The command line: one file for each command.

mod agent;
mod describe;
mod detach;
mod explain;
mod export;
mod guarded_csv;
mod import;
mod init;
mod knowledge;
mod logs;
mod pick;
mod plan;
mod pools;
mod predict;
mod resources;
mod run;
mod simulate;
mod stale;
mod stats;
mod status;
mod stop;
mod target;

use std::io::{self, BufWriter, StdoutLock};
use std::process::ExitCode;

use clap::Parser;

use crate::report::console::say;

/// The exit status when some tasks failed or could not run.
const SOME_FAILED: u8 = 1;
/// The exit status when nothing was started.
const REFUSED: u8 = 2;

/// Runs parameter sweeps, learns what each point costs, and races replicas of stragglers.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
enum Command {
    /// Run a sweep, or whatever is still missing of it.
    Run(run::Args),
    /// Go on with the spec and options recorded in a sweep folder.
    Resume(run::ResumeArgs),
    Plan(plan::Args),
    Status(status::Args),
    Logs(logs::Args),
    Export(export::Args),
    Stats(stats::Args),
    Explain(explain::Args),
    Describe(describe::Args),
    Stop(stop::Args),
    Resources(resources::Args),
    Init(init::Args),
    Import(import::Args),
    Knowledge(knowledge::Args),
    Predict(predict::Args),
    Simulate(simulate::Args),
    #[command(hide = true)]
    Agent(agent::Args),
}

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => args.execute(),
        Command::Resume(args) => args.execute(),
        Command::Plan(args) => args.execute(),
        Command::Status(args) => args.execute(),
        Command::Logs(args) => args.execute(),
        Command::Export(args) => args.execute(),
        Command::Stats(args) => args.execute(),
        Command::Explain(args) => args.execute(),
        Command::Describe(args) => args.execute(),
        Command::Stop(args) => args.execute(),
        Command::Resources(args) => args.execute(),
        Command::Init(args) => args.execute(),
        Command::Import(args) => args.execute(),
        Command::Knowledge(args) => args.execute(),
        Command::Predict(args) => args.execute(),
        Command::Simulate(args) => args.execute(),
        Command::Agent(args) => args.execute(),
    };
    outcome.unwrap_or_else(|error| {
        let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
        if io_errors.any(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            // The reader has what it wanted, as `head` does.
            return ExitCode::SUCCESS;
        }
        // A located error is a whole report, with its own heading.
        let message = format!("{error:#}");
        say(format!("error: {}", message.strip_prefix("error: ").unwrap_or(&message)));
        ExitCode::from(REFUSED)
    })
}

fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

/// The usual end of a command that prints one text.
fn print(text: impl std::fmt::Display) -> anyhow::Result<ExitCode> {
    use io::Write;
    io::stdout().write_all(text.to_string().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
