//! Each command on a sweep that has run, and again after its spec has grown and shrunk.

use std::fs;

use anyhow::Result;

use crate::rig::Rig;
use crate::{Args, history};

/// In order, since `run` changes the sweep: the values of `n`, how the sweep stands, and the commands.
const STAGES: [(&str, &str, &[&str]); 4] = [
    (
        history::N,
        "",
        &[
            "status",
            "plan",
            "plan --count --only n==3",
            "logs",
            "logs --only n==3",
            "explain",
            "describe",
            "stats",
            "stats --by solver,n",
            "stats --best loss",
            "export -o out.csv",
            "export -o out.jsonl",
            "export -o out.parquet",
            "export -o out.sqlite",
            "export --attempts -o out.csv",
            "export --attempts -o out.parquet",
            "export --only n==3",
            "report -o out.html",
            "clean --dry-run",
            "run",
        ],
    ),
    (history::N, ", when complete", &["run", "status", "knowledge"]),
    ("0..25", ", after adding points", &["status", "run --only n+rate+seed<1.015"]),
    ("2..25", ", after removing points", &["status", "run --only true"]),
];

pub fn table(args: &Args) -> Result<()> {
    let made_up = |&size: &u32| {
        let rig = Rig::new(args)?;
        history::make_up(&rig, size)?;
        Ok((size, rig))
    };
    let rigs: Vec<_> = args.sizes.iter().map(made_up).collect::<Result<_>>()?;
    args.print_heading("Command");
    for (values, state, calls) in STAGES {
        rigs.iter().try_for_each(|(size, rig)| rig.write_spec(&history::spec(*size, values)))?;
        for call in calls.iter().filter(|call| args.wants(call)) {
            let (words, mut row) = (call.split(' ').collect::<Vec<_>>(), format!("| `{call}`{state} |"));
            for (_, rig) in &rigs {
                let spec = (words[0] != "knowledge").then_some("s.yaml");
                row += &format!(" {} |", rig.time(&[&words, spec.as_slice()].concat())?);
                let mut written = words.iter().filter(|word| word.starts_with("out."));
                written.try_for_each(|file| fs::remove_file(rig.path(file)))?;
            }
            println!("{row}");
        }
    }
    Ok(())
}
