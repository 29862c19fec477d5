//! A whole run of each kind of step, from nothing, with its rate as a share of the floor's.

use std::fs;

use anyhow::Result;

use crate::Args;
use crate::rig::{Rig, slots};

const SSH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/ssh-sandbox.sh");
const SLURM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slurm/slurm-sandbox.sh");
const FLOOR_TASKS: u32 = 3000;
/// The values of `a`. Those of `b` make up the size.
const FIRST_AXIS: u32 = 50;

/// Each with its tasks for a point, and its spec without the parameters.
const KINDS: [(&str, u32, &str); 12] = [
    ("direct", 1, "run: /bin/true {{a}} {{b}}"),
    ("metric", 1, "metrics: {m: '\\d+'}\nrun: /bin/echo {{b}}"),
    ("shell", 1, "run: true {{a}} && true {{b}}"),
    ("out", 1, "run: /bin/true {{out}}"),
    ("template", 1, "templates: {in: in.tpl}\nrun: /bin/true"),
    ("inputs", 1, "inputs: [in.tpl, 'data/{{b}}']\nrun: /bin/true {{a}}"),
    (
        "pipeline",
        2,
        "steps: {x: {run: /bin/true}, y: {needs: [x], run: /bin/true}, \
         z: {needs: [y], per: [], run: '/bin/true {{y.table}}'}}",
    ),
    ("chain", 1, "chain: a\nrun: /bin/true {{previous.out}}"),
    ("checkpoint", 1, "checkpoint: true\nrun: /bin/true {{checkpoint}}"),
    ("cores", 1, "cores: [1, 2]\nrun: /bin/true {{cores}}"),
    ("ssh", 1, "run: /bin/true {{a}} {{b}}"),
    ("slurm", 1, "run: /bin/true {{a}} {{b}}"),
];

pub fn table(args: &Args) -> Result<()> {
    args.print_heading("Step");
    for (name, steps, text) in KINDS.into_iter().filter(|(name, ..)| args.wants(name)) {
        let mut rig = Rig::new(args)?;
        let Some(resources) = resources(name, &mut rig)? else {
            eprintln!("skipped: the sandbox for {name} did not start");
            continue;
        };
        fs::write(rig.path("in.tpl"), "a = {{a}}\nb = {{b}}\n")?;
        fs::create_dir(rig.path("data"))?;
        let mut row = format!("| {name} |");
        for &size in &args.sizes {
            let last = size / steps / FIRST_AXIS;
            if name == "inputs" {
                (1..=last).try_for_each(|b| fs::write(rig.path(&format!("data/{b}")), b.to_string()))?;
            }
            rig.write_spec(&format!("{resources}parameters: {{a: 1..{FIRST_AXIS}, b: 1..{last}}}\n{text}"))?;
            // What was written or removed before must not count.
            rustix::fs::syncfs(fs::File::open(rig.path("."))?)?;
            let floor = rig.floor_rate(FLOOR_TASKS.min(size))?;
            let cost = rig.time(&["run", "s.yaml", "--dir", &format!("{size}.sweep")])?;
            row += &format!(" {cost}, {:.2} |", f64::from(size) / cost.seconds / floor);
        }
        println!("{row}");
    }
    Ok(())
}

/// The spec's line for them; `None` if they are not to be had.
fn resources(kind: &str, rig: &mut Rig) -> Result<Option<String>> {
    let (script, resource) = match kind {
        "ssh" => (SSH, format!("ssh: host1, scratch: /var/tmp/scale, cores: {}", slots())),
        "slurm" => (SLURM, "slurm: {max: 2}".into()),
        _ => return Ok(Some(String::new())),
    };
    if !rig.start_sandbox(script)? {
        return Ok(None);
    }
    // The agent is put on the host before anything is timed.
    let line = format!("resources: {{short: {{{resource}}}}}\n");
    rig.write_spec(&format!("{line}run: /bin/true"))?;
    rig.time(&["run", "s.yaml"])?;
    Ok(Some(line))
}
