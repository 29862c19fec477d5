//! `sweepstake completions`.

use std::process::ExitCode;

use clap_complete::Shell;

/// Print the script that lets a shell complete commands and options.
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read it.
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        // The generators offer hidden commands and options too.
        let whole = super::grammar();
        let shown = |command: &clap::Command| {
            let bare =
                clap::Command::new(leaked(command.get_name())).about(command.get_about().cloned().unwrap_or_default());
            let arguments = command.get_arguments().filter(|argument| !argument.is_hide_set());
            bare.args(arguments.cloned()).subcommands(command.get_subcommands().cloned())
        };
        let commands = whole.get_subcommands().filter(|command| !command.is_hide_set()).map(shown);
        let top = clap::Command::new("sweepstake").version(env!("CARGO_PKG_VERSION")).args(whole.get_arguments());
        // They also panic when a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut top.subcommands(commands), "sweepstake", &mut script);
        super::print(String::from_utf8(script)?)
    }
}

fn leaked(name: &str) -> &'static str {
    name.to_owned().leak()
}
