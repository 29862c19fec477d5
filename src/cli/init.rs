//! `sweepstake init`: writes a spec to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};

use crate::expr::Script;
use crate::report::console::say;

const SPEC: &str = r#"# Every combination of these values is one task.
parameters:
  level: [1, 6, 9]                  # a list
  count: 10000..30000 by 10000      # a range; or linspace(0, 1, 5), files("data/*.csv"), ...

# where: level > 1 or count < 20000   # keeps only some combinations

# Put your command here. Values need no quoting, and {{out}} is a folder of the task's own.
# A last line of output that is a JSON object becomes columns of `sweepstake export`.
run: |
  seq {{count}} | gzip -{{level}} > {{out}}/numbers.gz
  echo "{\"bytes\": $(wc -c < {{out}}/numbers.gz)}"

# Lets a slow task be raced by a replica. Keep it only if running a task twice at once is
# harmless, as when it writes only to its output and to {{out}}.
pure: true
"#;

/// Write a short spec that runs as it is
#[derive(clap::Args)]
pub struct Args {
    /// Where to write it; an existing file is never overwritten
    #[arg(default_value = "sweep.yaml")]
    file: PathBuf,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let name = self.file.to_string_lossy();
        match File::create_new(&self.file).and_then(|mut file| file.write_all(SPEC.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{name} already exists; choose another name with `sweepstake init FILE`")
            }
            written => written.with_context(|| format!("cannot write {name}"))?,
        }
        say(format!("Wrote {name}. Run it with: {}", Script::join(["sweepstake", "run", &name])));
        Ok(ExitCode::SUCCESS)
    }
}
