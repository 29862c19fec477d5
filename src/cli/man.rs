//! `sweepstake man`: one page, made from the same text as `--help`.

use std::process::ExitCode;

use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::help;

/// Print the manual page.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let mut whole = super::grammar().disable_help_subcommand(true);
        whole.build();
        let (man, mut page) =
            (Man::new(whole.clone()).source(concat!("sweepstake ", env!("CARGO_PKG_VERSION"))), Vec::new());
        for section in [Man::render_title, Man::render_name_section, Man::render_synopsis_section] {
            section(&man, &mut page)?;
        }
        let mut page = String::from_utf8(page)?;
        page += &Roff::new().control("SH", ["DESCRIPTION"]).text([roman(help::TERMS)]).to_roff();
        page += ".SH OPTIONS\n";
        page += &options(&whole)?;
        page += ".SH COMMANDS\n";
        for command in whole.get_subcommands() {
            describe(command, &mut page)?;
        }
        for (heading, entries) in
            [("EXIT STATUS", help::EXIT_STATUS), ("ENVIRONMENT", help::ENVIRONMENT), ("FILES", help::FILES)]
        {
            let mut section = Roff::new();
            section.control("SH", [heading]);
            for (term, meaning) in entries {
                section.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
            }
            page += &section.to_roff();
        }
        super::print(page)
    }
}

fn describe(command: &clap::Command, page: &mut String) -> anyhow::Result<()> {
    if command.is_hide_set() || command.get_name() == "help" {
        return Ok(());
    }
    let (usage, about) = (command.clone().render_usage().to_string(), command.get_about().cloned().unwrap_or_default());
    let mut roff = Roff::new();
    roff.control("SS", [command.get_bin_name().unwrap_or_default().trim_start_matches("sweepstake ")]);
    roff.text([bold(usage.trim_start_matches("Usage: "))]).control("PP", []).text([roman(about.to_string())]);
    *page += &roff.to_roff();
    *page += &options(&command.clone().mut_args(|argument| {
        let is_everywhere = ["help", "verbose"].contains(&argument.get_id().as_str());
        if is_everywhere { argument.hide(true) } else { argument }
    }))?;
    let mut roff = Roff::new();
    for (call, purpose) in help::examples(command.get_name()) {
        roff.control("TP", []).text([roman("$ sweepstake "), roman(*call)]).text([roman(*purpose)]);
    }
    *page += &roff.to_roff();
    command.get_subcommands().try_for_each(|inner| describe(inner, page))
}

/// The entries of the section, without its heading.
fn options(command: &clap::Command) -> anyhow::Result<String> {
    let mut section = Vec::new();
    Man::new(command.clone()).render_options_section(&mut section)?;
    Ok(String::from_utf8(section)?.split_once(".SH OPTIONS\n").map(|(_, entries)| entries.into()).unwrap_or_default())
}
