//! The command line: one file for each command.

mod agent;
mod caches;
mod choices;
mod clean;
mod completions;
mod describe;
mod detach;
mod explain;
mod export;
mod guarded_csv;
mod help;
mod import;
mod init;
mod knowledge;
mod loaded;
mod logs;
mod man;
mod on_finish;
mod output;
mod pick;
mod plan;
mod pools;
mod post;
mod predict;
mod report;
mod resources;
mod run;
mod screen;
mod set;
mod simulate;
mod stale;
mod stats;
mod status;
mod stop;
mod target;
mod vacancy;

use std::io::{self, BufWriter};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tracing::Level;

use crate::report::console::say;

/// The exit status when some tasks failed or could not run.
const SOME_FAILED: u8 = 1;
/// The exit status when nothing was started.
const REFUSED: u8 = 2;

/// Runs parameter sweeps, learns what each point costs, and races replicas of stragglers.
#[derive(clap::Parser)]
#[command(version, max_term_width = 110)]
struct Call {
    #[command(subcommand)]
    command: Command,
    /// Trace what happens on stderr; twice for more.
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
}

#[derive(clap::Subcommand)]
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
    Report(report::Args),
    Explain(explain::Args),
    Describe(describe::Args),
    Set(set::Args),
    Stop(stop::Args),
    Clean(clean::Args),
    Resources(resources::Args),
    Init(init::Args),
    Import(import::Args),
    Knowledge(knowledge::Args),
    Predict(predict::Args),
    Simulate(simulate::Args),
    Completions(completions::Args),
    Man(man::Args),
    #[command(hide = true)]
    Agent(agent::Args),
}

pub fn main() -> ExitCode {
    crate::host::sys::survive_file_size_limit();
    let call = Call::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    if call.verbose > 0 {
        let level = if call.verbose == 1 { Level::DEBUG } else { Level::TRACE };
        let tracer = tracing_subscriber::fmt().with_max_level(level).with_writer(io::stderr).with_target(false);
        tracer.with_timer(tracing_subscriber::fmt::time::uptime()).log_internal_errors(false).init();
        tracing::debug!(release = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
    }
    let outcome = match call.command {
        Command::Run(args) => args.execute(),
        Command::Resume(args) => args.execute(),
        Command::Plan(args) => args.execute(),
        Command::Status(args) => args.execute(),
        Command::Logs(args) => args.execute(),
        Command::Export(args) => args.execute(),
        Command::Stats(args) => args.execute(),
        Command::Report(args) => args.execute(),
        Command::Explain(args) => args.execute(),
        Command::Describe(args) => args.execute(),
        Command::Set(args) => args.execute(),
        Command::Stop(args) => args.execute(),
        Command::Clean(args) => args.execute(),
        Command::Resources(args) => args.execute(),
        Command::Init(args) => args.execute(),
        Command::Import(args) => args.execute(),
        Command::Knowledge(args) => args.execute(),
        Command::Predict(args) => args.execute(),
        Command::Simulate(args) => args.execute(),
        Command::Completions(args) => args.execute(),
        Command::Man(args) => args.execute(),
        Command::Agent(args) => args.execute(),
    };
    outcome.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            // The reader has what it wanted, as `head` does.
            return ExitCode::SUCCESS;
        }
        // A located error is a whole report, with its own heading.
        let message = format!("{error:#}");
        say(format!("error: {}", message.strip_prefix("error: ").unwrap_or(&message)));
        ExitCode::from(REFUSED)
    })
}

fn grammar() -> clap::Command {
    help::with_examples(Call::command())
}

/// Libraries wrap a write's error in ways that hide its kind, so its words are sought, and the pipe itself is asked.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let stdout = io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
    format!("{error:#}").contains(&io::Error::from(Errno::PIPE).to_string())
        && poll(&mut polled, Some(&Timespec::default())).is_ok_and(|broken| broken > 0)
}

fn stdout() -> BufWriter<screen::Screen> {
    BufWriter::with_capacity(64 << 10, screen::Screen::new())
}

/// The usual end of a command that prints one text.
fn print(text: impl std::fmt::Display) -> anyhow::Result<ExitCode> {
    use io::Write;
    screen::Screen::new().write_all(text.to_string().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
