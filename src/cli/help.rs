//! What `--help` and the manual page say beyond the options.

use std::fmt::Write;

use clap::Command;
use clap::builder::{StyledStr, Styles};

/// Pairs of a term or a call, and what it means.
type Entries = &'static [(&'static str, &'static str)];

pub const TERMS: &str = "A spec, in YAML, names parameters and a command. A task is that command at one combination of \
    values, and an attempt is one execution of a task. `run` does the tasks that are missing, and keeps state and results \
    in NAME.sweep beside NAME.yaml. The other commands take the spec or that folder.";

pub const EXIT_STATUS: Entries = &[
    ("0", "Every task is done."),
    ("1", "Some tasks failed or could not run."),
    ("2", "Nothing was started: a bad spec or call, stale results, or a sweep that is already running."),
    ("128 + N", "Interrupted by signal N."),
];

pub const ENVIRONMENT: Entries = &[
    ("SWEEPSTAKE_KNOWLEDGE", "The folder of the knowledge base."),
    ("NO_COLOR", "Unless it is empty, nothing is coloured."),
    ("TZ", "The time zone in which deadlines are read and times are shown."),
    ("XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_CACHE_HOME", "Stand for ~/.config, ~/.local/share and ~/.cache."),
];

pub const FILES: Entries = &[
    ("NAME.sweep/", "A sweep's journal, logs and results."),
    ("~/.config/sweepstake/resources.yaml", "The resources of a spec that names none."),
    ("~/.local/share/sweepstake/", "The knowledge base."),
];

/// The arguments of some calls of a command, each with its purpose.
pub fn examples(command: &str) -> Entries {
    match command {
        "sweepstake" => &[
            ("init heat.yaml", "Write a spec to start from"),
            ("run heat.yaml", "Run it; after Ctrl-C or an edit, the same call does only what is missing"),
            ("export heat.yaml > heat.csv", "Get one table of parameters, metrics, time and memory"),
            ("run --help", "See the options and examples of a command"),
        ],
        "run" => &[
            ("run heat.yaml -j 8", "Run what is missing, on eight slots"),
            ("run heat.yaml --only 'n == 64 and seed == 1'", "Try a corner of the sweep first"),
            ("run heat.yaml --detach --set deadline=08:00", "Go on in the background, to be done by morning"),
            ("run -p size=64,128 -p seed=1..5 -- python heat.py {{size}} {{seed}}", "Sweep with no spec"),
        ],
        "resume" => &[
            ("resume heat.sweep", "Go on as the last run did"),
            ("resume heat.sweep --stale keep", "Go on, and let results stand that an edit has made stale"),
        ],
        "plan" => &[
            ("plan heat.yaml", "See the counts, the first commands and the predicted time"),
            ("plan heat.yaml --set deadline=6h", "See the chance of being done in six hours"),
            ("plan heat.yaml --list | jq -r .command", "Print every command"),
        ],
        "status" => &[("status heat.yaml", "See how far it is"), ("status heat.yaml --watch", "Follow it full screen")],
        "logs" => &[
            ("logs heat.yaml --failed --stderr", "See why tasks failed"),
            ("logs heat.yaml --only 'n == 256 and seed == 3' --follow", "Follow some tasks' output"),
        ],
        "export" => &[
            ("export heat.yaml > heat.csv", "Write a row for each task"),
            ("export heat.yaml --format parquet -o heat.parquet", "The same with typed columns"),
            ("export heat.yaml --attempts", "Write a row for each attempt"),
        ],
        "stats" => &[
            ("stats heat.yaml", "See run times, resources and failures"),
            ("stats heat.yaml --by solver", "Average over the other parameters"),
            ("stats heat.yaml --best loss", "List the top points"),
        ],
        "report" => &[("report heat.yaml -o heat.html", "Write a page that needs no network")],
        "explain" => &[
            ("explain heat.yaml", "Tell of the tasks with the most attempts"),
            ("explain heat.yaml --only 'n == 256'", "Tell of these tasks"),
        ],
        "describe" => &[("describe heat.yaml", "See what time and memory were found to depend on")],
        "set" => &[
            ("set heat.yaml", "Show the policy in force"),
            ("set heat.yaml deadline=18:00 replicas=1", "Change the policy until this run ends"),
            ("set heat.yaml slots=4", "Use four slots from now on"),
            ("set heat.yaml add='big: {ssh: big1, cores: 32}' drain=local", "Move the work to another machine"),
        ],
        "stop" => &[("stop heat.yaml", "Interrupt it, from any host that sees its folder")],
        "clean" => &[
            ("clean heat.yaml", "See what could be removed, and be asked"),
            ("clean heat.yaml --redo --only 'n == 256'", "Have the next run do these tasks again"),
        ],
        "resources" => &[
            ("resources heat.yaml", "Check that every host of this spec can be reached"),
            ("resources --resources lab.yaml --json", "The same for a file of resources"),
        ],
        "init" => &[("init heat.yaml", "Write a spec, to be edited")],
        "import" => &[
            ("import wandb.yaml > sweep.yaml", "Convert a Weights & Biases sweep"),
            ("import --hydra -- python app.py -m db=a,b > sweep.yaml", "Convert a Hydra multirun"),
        ],
        "knowledge" => &[
            ("knowledge", "List the programs that have been seen"),
            ("knowledge sql 'select count(*) from attempts'", "Ask in SQL"),
            ("knowledge import sacct.txt", "Learn a cluster's queue waits from its log"),
            ("knowledge forget --older-than 90d", "Drop what is old"),
        ],
        "predict" => &[
            ("predict runs.csv --target seconds", "Predict run times, with intervals"),
            ("predict runs.csv --target peak_mb --as memory", "See which reservations would be tried"),
            ("predict jobs.csv --target wait --as wait --submitted submit", "Predict waits in a queue"),
        ],
        "simulate" => &[
            ("simulate heat.yaml --hosts 24x8", "See how long it would take on 24 hosts of 8 cores"),
            ("simulate heat.yaml --hosts 3x8 --hosts 8,slow=6", "See what one slow host would cost"),
        ],
        "completions" => &[
            ("completions bash > ~/.local/share/bash-completion/completions/sweepstake", "Install them for bash"),
            ("completions zsh > ~/.zfunc/_sweepstake", "For zsh, where ~/.zfunc is in fpath"),
            ("completions fish > ~/.config/fish/completions/sweepstake.fish", "For fish"),
        ],
        "man" => &[
            ("man | man -l -", "Read it"),
            ("man > ~/.local/share/man/man1/sweepstake.1", "Install it, for `man sweepstake`"),
        ],
        _ => &[],
    }
}

pub fn with_examples(whole: Command) -> Command {
    add_examples(whole).mut_subcommands(add_examples)
}

fn add_examples(command: Command) -> Command {
    let (examples, styles, mut text) = (examples(command.get_name()), Styles::default(), StyledStr::new());
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let _ = write!(text, "{heading}Examples:{heading:#}");
    for (call, purpose) in examples {
        let _ = write!(text, "\n  # {purpose}\n  {literal}sweepstake {call}{literal:#}");
    }
    if examples.is_empty() { command } else { command.after_help(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_it_accepts() {
        let whole = crate::cli::grammar();
        for command in whole.get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(!examples(command.get_name()).is_empty(), "{}", command.get_name());
            for (call, _) in examples(command.get_name()) {
                assert!(!call.contains("{n}"), "clap would print that as a line break: {call}");
                let call = call.split(['>', '|']).next().unwrap();
                // What is quoted stays one word.
                let parts = call.split('\'').zip([" ", "_"].into_iter().cycle());
                let call: String = parts.map(|(part, space)| part.replace(' ', space)).collect();
                let parsed = whole.clone().try_get_matches_from(format!("sweepstake {call}").split_whitespace());
                assert_eq!(
                    parsed.unwrap_or_else(|error| panic!("{error}")).subcommand_name(),
                    Some(command.get_name())
                );
            }
        }
    }
}
