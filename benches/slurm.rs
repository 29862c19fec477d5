//! Pilots against a job array, and many agents at once: `cargo bench --bench slurm [array|agents]`.
//!
//! `array` needs root and Slurm. Its cluster is the sandbox that the tests use, so every node shares this machine's cores.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use sweepstake::host::process;

const SANDBOX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slurm/slurm-sandbox.sh");
const TASKS: usize = 10_000;
/// A job array is so much slower that it gets fewer.
const ARRAY_TASKS: usize = 200;
const AGENTS: usize = 200;
const WAVES: usize = 2;
/// Shorter tasks would measure 200 agents sampling one machine's `/proc`, and not the coordinator.
const SECONDS: usize = 15;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    for (name, part) in [("array", array as fn(&Path)), ("agents", agents)] {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            part(tempfile::tempdir().unwrap().path());
        }
    }
}

fn command(place: &Path, program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(place).stdout(Stdio::null());
    command.env_clear().env("PATH", format!("{}/slurm/bin:/usr/bin:/bin", place.display())).env("HOME", place);
    command
}

fn sweep(place: &Path, spec: &str) -> Command {
    fs::write(place.join("s.yaml"), spec).unwrap();
    command(place, env!("CARGO_BIN_EXE_sweepstake"), &["run", "s.yaml", "--quiet"])
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}

/// Each is timed from its submission until its last task has ended.
fn array(place: &Path) {
    // munged refuses a socket below a private folder.
    fs::set_permissions(place, fs::Permissions::from_mode(0o711)).unwrap();
    let sandbox = |verb| succeeds(&mut command(place, "bash", &[SANDBOX, verb, "slurm"]));
    if !sandbox("start") {
        return println!("skipped: the Slurm sandbox did not start");
    }
    let rate = |tasks: usize, work: &mut dyn FnMut() -> bool| {
        let began = Instant::now();
        if work() { tasks as f64 / began.elapsed().as_secs_f64() } else { f64::NAN }
    };
    let range = format!("--array=1-{ARRAY_TASKS}");
    // `sbatch --wait` looks so seldom that it would make the array seem slower than it is.
    let array = rate(ARRAY_TASKS, &mut || {
        let is_submitted = succeeds(&mut command(place, "sbatch", &[&range, "-o/dev/null", "--wrap=/bin/true"]));
        let queue = || command(place, "squeue", &["--noheader"]).stdout(Stdio::piped()).output();
        while queue().is_ok_and(|listed| !listed.stdout.is_empty()) {
            std::thread::sleep(Duration::from_millis(200));
        }
        is_submitted
    });
    let spec = format!("resources: {{short: {{slurm: {{max: 2}}}}}}\nparameters: {{i: 1..{TASKS}}}\nrun: /bin/true");
    let pilots = rate(TASKS, &mut || succeeds(&mut sweep(place, &spec)));
    sandbox("stop");
    println!("/bin/true on 2 nodes of 4 CPUs");
    println!("  pilots    {pilots:6.0} a second, of {TASKS}");
    println!("  job array {array:6.0} a second, of {ARRAY_TASKS}; pilots are {:.0} times that", pilots / array);
}

/// Each resource is a real steward and agent behind its own connection.
fn agents(place: &Path) {
    let resource = |index| format!("  r{index}: {{via: [env], cores: 1, scratch: {}}}\n", place.display());
    let (resources, tasks): (String, _) = ((0..AGENTS).map(resource).collect(), AGENTS * WAVES);
    // Hosts that share a scratch folder need the agent only once.
    assert!(succeeds(&mut sweep(place, &format!("resources:\n{}run: 'true'", resource(0)))));
    fs::remove_dir_all(place.join("s.sweep")).unwrap();
    let began = Instant::now();
    let spec = format!("resources:\n{resources}parameters: {{i: 1..{tasks}}}\nrun: sleep {SECONDS}");
    let (mut run, mut peak, mut cpu) = (sweep(place, &spec).spawn().unwrap(), 0, 0.0);
    while run.try_wait().unwrap().is_none() {
        peak = peak.max(process::peak_resident(run.id() as process::Pid).unwrap_or(0));
        let times = fs::read_to_string(format!("/proc/{}/schedstat", run.id())).unwrap_or_default();
        cpu = times
            .split(' ')
            .next()
            .and_then(|nanoseconds| nanoseconds.parse().ok())
            .map_or(cpu, |time: f64| time / 1e9);
        std::thread::sleep(Duration::from_millis(100));
    }
    let seconds = began.elapsed().as_secs_f64();
    assert!(run.wait().unwrap().success());
    let mut stats = command(place, env!("CARGO_BIN_EXE_sweepstake"), &["stats", "s.yaml", "--json"]);
    let stats: serde_json::Value =
        serde_json::from_slice(&stats.stdout(Stdio::piped()).output().unwrap().stdout).unwrap();
    let used = stats["resources"].as_object().unwrap().values().filter(|resource| resource["done"] != 0).count();
    println!("{tasks} tasks of {SECONDS} s on {AGENTS} agents, of which {used} did some");
    println!("  {seconds:.1} s, or {:.2} times the ideal, with connecting", seconds / (WAVES * SECONDS) as f64);
    println!(
        "  the coordinator: {} MiB at most, and {:.0}% of a core for its event loop",
        peak >> 20,
        100.0 * cpu / seconds
    );
}
