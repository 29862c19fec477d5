//! What SSH and staging cost: `cargo bench --bench remote [PART]`. Needs root and OpenSSH.
//!
//! The host is one of the sandbox that the tests use, so both ends share this machine's cores and disk. Rivals are
//! measured in turn within one run.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use sweepstake::host::process;

const SANDBOX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/ssh-sandbox.sh");
const TASKS: usize = 10_000;
/// GNU parallel is so much slower that it gets fewer.
const PARALLEL_TASKS: usize = 20;
const STAGED_MIB: usize = 512;
const ROUNDS: usize = 3;

type Part = fn(&mut Bench);

/// The sandbox is stopped when it is dropped.
struct Bench {
    place: tempfile::TempDir,
    slots: usize,
    sweeps: usize,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let slots = std::thread::available_parallelism().map_or(1, usize::from);
    let mut bench = Bench { place: tempfile::tempdir().unwrap(), slots, sweeps: 0 };
    if !bench.sandbox("start") {
        return println!("skipped: the SSH sandbox did not start");
    }
    // The agent is put on the host before anything is timed.
    seconds(bench.sweep(true, "run: /bin/true"));
    let parts: [(&str, Part); 3] = [("dispatch", dispatch), ("staging", staging), ("memory", memory)];
    for (name, part) in parts {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            part(&mut bench);
        }
    }
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.place.path().join(name)
    }

    fn sandbox(&self, verb: &str) -> bool {
        let status = Command::new("bash").args([SANDBOX, verb]).arg(self.path("ssh")).stdout(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    }

    /// Its `ssh` and `scp` know the sandbox's hosts and no others.
    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.place.path()).stdout(Stdio::null()).stderr(Stdio::null());
        let path = format!("{}:/usr/bin:/bin", self.path("ssh/bin").display());
        command.env_clear().env("PATH", path).env("HOME", self.place.path()).env("LANG", "C");
        command
    }

    /// A name that no other process has in its arguments.
    fn scratch(&self) -> String {
        format!("/var/tmp/{}", self.place.path().file_name().unwrap().display())
    }

    /// Runs a spec under a new name, so that its sweep starts from nothing.
    fn sweep(&mut self, is_remote: bool, text: &str) -> Command {
        self.sweeps += 1;
        let name = format!("{}.yaml", self.sweeps);
        let reach = if is_remote { format!("ssh: host1, scratch: {}, ", self.scratch()) } else { String::new() };
        fs::write(self.path(&name), format!("resources: {{r: {{{reach}cores: {}}}}}\n{text}", self.slots)).unwrap();
        self.command(env!("CARGO_BIN_EXE_sweepstake"), &["run", &name])
    }

    /// New random content, which no cache has seen.
    fn fill(&self, name: &str, mib: usize) {
        let (mut file, mut block) = (File::create(self.path(name)).unwrap(), vec![0; 1 << 20]);
        for _ in 0..mib {
            fastrand::fill(&mut block);
            file.write_all(&block).unwrap();
        }
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.sandbox("stop");
    }
}

/// Not a number if the program is missing or fails.
fn seconds(mut command: Command) -> f64 {
    let began = Instant::now();
    if command.status().is_ok_and(|status| status.success()) { began.elapsed().as_secs_f64() } else { f64::NAN }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the first column's rate, and each other's with how the first compares.
fn compare<const N: usize>(names: [&str; N], unit: &str, rounds: &[[f64; N]]) {
    for (index, name) in names.into_iter().enumerate() {
        let (rate, ratio) =
            (rounds.iter().map(|round| round[index]), rounds.iter().map(|round| round[0] / round[index]));
        let against =
            if index == 0 { String::new() } else { format!("; {} is {:.2} times that", names[0], median(ratio)) };
        println!("  {name:<22}{:6.0} {unit}{against}", median(rate));
    }
}

fn dispatch(bench: &mut Bench) {
    fs::write(bench.path("few"), "1\n".repeat(PARALLEL_TASKS)).unwrap();
    let (text, login) =
        (format!("parameters: {{i: 1..{TASKS}}}\nrun: /bin/true {{{{i}}}}"), format!("{}/host1", bench.slots));
    let round = |_| {
        let [remote, local] = [true, false].map(|is_remote| TASKS as f64 / seconds(bench.sweep(is_remote, &text)));
        let parallel = seconds(bench.command("parallel", &["--sshlogin", &login, "-a", "few", "/bin/true"]));
        [remote, local, PARALLEL_TASKS as f64 / parallel]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    println!("/bin/true on {} slots, median of {ROUNDS} rounds", bench.slots);
    compare(["over SSH", "local", "parallel --sshlogin"], "a second", &rounds);
}

/// Whole commands are timed, so ours includes hashing, connecting, the task and the journal.
fn staging(bench: &mut Bench) {
    let round = |_| {
        bench.fill("big", STAGED_MIB);
        let mut rate = |command: fn(&mut Bench) -> Command| {
            rustix::fs::sync();
            STAGED_MIB as f64 / seconds(command(bench))
        };
        let out = [
            rate(|bench| bench.sweep(true, "inputs: [big]\nrun: test -s big")),
            rate(|bench| bench.command("scp", &["big", "host1:/var/tmp/big"])),
        ];
        let back = [
            rate(|bench| bench.command("scp", &["host1:/var/tmp/big", "back"])),
            rate(|bench| bench.sweep(true, "run: mv /var/tmp/big {{out}}")),
        ];
        fs::remove_file(bench.path("back")).unwrap();
        (out, [back[1], back[0]])
    };
    let (out, back): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    println!("one file of {STAGED_MIB} MiB, median of {ROUNDS} rounds");
    compare(["an input", "scp to the host"], "MiB a second", &out);
    compare(["a result", "scp from the host"], "MiB a second", &back);
}

fn memory(bench: &mut Bench) {
    println!("peak memory while a file goes to the host and comes back");
    for mib in [32, 2048] {
        bench.fill("big", mib);
        let mut run = bench.sweep(true, "inputs: [big]\nrun: mv big {{out}}; sleep 0.2").spawn().unwrap();
        let (mut engine, mut steward) = (0, 0);
        let is_steward = |line: String| line.contains("\0steward\0") && line.contains(&bench.scratch());
        while run.try_wait().unwrap().is_none() {
            let all = process::list().into_iter().map(|(pid, _)| pid);
            let stewards = all.filter(|pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(is_steward));
            steward = stewards.filter_map(process::peak_resident).fold(steward, u64::max);
            engine = engine.max(process::peak_resident(run.id() as process::Pid).unwrap_or(0));
            std::thread::sleep(Duration::from_millis(50));
        }
        assert!(run.wait().unwrap().success());
        println!("  {mib:4} MiB: {} MiB here, {} MiB in the host's steward", engine >> 20, steward >> 20);
    }
}
