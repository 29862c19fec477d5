//! The command line: one file for each command.

mod agent;
mod guarded_csv;
mod import;
mod init;
mod knowledge;
mod predict;
mod simulate;

use std::process::ExitCode;

use clap::Parser;

/// Runs parameter sweeps, learns what each point costs, and races replicas of stragglers.
#[derive(Parser)]
#[command(version)]
enum Command {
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
        Command::Init(args) => args.execute(),
        Command::Import(args) => args.execute(),
        Command::Knowledge(args) => args.execute(),
        Command::Predict(args) => args.execute(),
        Command::Simulate(args) => args.execute(),
        Command::Agent(args) => args.execute(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
