//! What the scheduler itself costs, with the journal, logs and monitoring on: `cargo bench --bench dispatch [PART]`.
//!
//! Dispatch is given as ratios to the floor, to xargs and to GNU parallel, measured in turn within one run.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const TASKS: usize = 10_000;
/// GNU parallel is so much slower that it gets fewer.
const PARALLEL_TASKS: usize = 1_000;
const ROUNDS: usize = 3;

type Part = fn(&mut Bench);

struct Bench {
    place: tempfile::TempDir,
    slots: usize,
    sweeps: usize,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let slots = std::thread::available_parallelism().map_or(1, usize::from);
    if arguments == ["floor"] {
        return floor(slots);
    }
    let mut bench = Bench { place: tempfile::tempdir().unwrap(), slots, sweeps: 0 };
    let parts: [(&str, Part); 5] =
        [("rivals", rivals), ("steps", steps), ("start", start), ("reopen", reopen), ("watch", watch)];
    for (name, part) in parts {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            part(&mut bench);
        }
    }
}

/// Threads that only spawn and wait. The standard library uses `posix_spawn` for a command this plain.
fn floor(slots: usize) {
    std::thread::scope(|scope| {
        for _ in 0..slots {
            scope.spawn(|| (0..TASKS / slots).for_each(|_| drop(Command::new("/bin/true").arg("1").status())));
        }
    });
}

impl Bench {
    /// A large environment slows every exec, so every side gets the same small one.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.place.path()).stdout(Stdio::null()).stderr(Stdio::null());
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.place.path()).env("LANG", "C");
        command
    }

    fn sweepstake(&self, arguments: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_sweepstake"), arguments)
    }

    /// A spec under a new name, so that its sweep starts from nothing.
    fn spec(&mut self, text: &str) -> String {
        self.sweeps += 1;
        let name = format!("{}.yaml", self.sweeps);
        fs::write(self.path(&name), text).unwrap();
        name
    }

    fn path(&self, name: &str) -> PathBuf {
        self.place.path().join(name)
    }

    fn floor_rate(&self) -> f64 {
        TASKS as f64 / seconds(self.command(std::env::current_exe().unwrap(), &["floor"])).unwrap()
    }

    fn rate(&mut self, tasks: usize, text: &str) -> f64 {
        let spec = self.spec(text);
        tasks as f64 / seconds(self.sweepstake(&["run", &spec])).unwrap()
    }
}

/// `None` if the program is missing or fails.
fn seconds(mut command: Command) -> Option<f64> {
    let began = Instant::now();
    command.status().ok()?.success().then(|| began.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn rivals(bench: &mut Bench) {
    fs::write(bench.path("many"), "1\n".repeat(TASKS)).unwrap();
    fs::write(bench.path("fewer"), "1\n".repeat(PARALLEL_TASKS)).unwrap();
    let slots = bench.slots.to_string();
    let round = |_| {
        let ours = bench.rate(TASKS, &format!("parameters: {{i: 1..{TASKS}}}\nrun: /bin/true {{{{i}}}}"));
        let xargs = seconds(bench.command("xargs", &["-a", "many", "-n1", "-P", &slots, "/bin/true"]));
        let parallel = seconds(bench.command("parallel", &["-a", "fewer", "-j", &slots, "/bin/true"]));
        [
            Some(bench.floor_rate()),
            Some(ours),
            xargs.map(|s| TASKS as f64 / s),
            parallel.map(|s| PARALLEL_TASKS as f64 / s),
        ]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    println!("/bin/true on {slots} slots, median of {ROUNDS} rounds");
    for (index, name) in ["floor", "sweepstake", "xargs", "GNU parallel"].into_iter().enumerate() {
        let measured: Option<Vec<_>> =
            rounds.iter().map(|round| Some((round[index]?, round[index]? / round[0]?))).collect();
        match measured.map(|measured| measured.into_iter().unzip()) {
            Some((rates, ratios)) => {
                println!("  {name:<14}{:6.0} a second, {:.2} of the floor", median(rates), median(ratios))
            }
            None => println!("  {name:<14}not installed"),
        }
    }
}

fn steps(bench: &mut Bench) {
    const POINTS: usize = 4_000;
    fs::write(bench.path("in.tpl"), "i = {{i}}\n").unwrap();
    let floor = bench.floor_rate();
    println!("kinds of step, {POINTS} points each");
    for (name, steps, text) in [
        ("prints a metric", 1, "metrics: {i: '\\d+'}\nrun: /bin/echo {{i}}"),
        ("through bash", 1, "run: true {{i}} && true"),
        ("with inputs", 1, "inputs: [in.tpl]\nrun: /bin/true {{i}}"),
        ("with {{out}}", 1, "run: /bin/true {{out}}"),
        ("with a template", 1, "templates: {in: in.tpl}\nrun: /bin/true"),
        ("in a pipeline", 2, "steps: {a: {run: /bin/true}, b: {needs: [a], run: /bin/true}}"),
    ] {
        let rate = bench.rate(POINTS * steps, &format!("parameters: {{i: 1..{POINTS}}}\n{text}"));
        println!("  {name:<18}{rate:6.0} a second, {:.2} of the floor", rate / floor);
    }
}

/// The engine and its agents, which the owner file names.
fn processes(bench: &Bench, spec: &str) -> Vec<u64> {
    let owner = fs::read(bench.path(spec).with_extension("sweep").join("journal/000001.owner")).unwrap();
    let owner: serde_json::Value = serde_json::from_slice(&owner).unwrap();
    let agents = owner["agents"].as_array().unwrap();
    agents.iter().chain([&owner["engine"]]).map(|process| process["pid"].as_u64().unwrap()).collect()
}

fn stop(bench: &Bench, spec: &str, mut run: Child) {
    seconds(bench.sweepstake(&["stop", spec]));
    run.wait().unwrap();
}

fn start(bench: &mut Bench) {
    let spec = bench.spec("parameters: {a: 1..1000, b: 1..100, c: 1..100}\nrun: touch began; sleep 0.01");
    let (began, run) = (Instant::now(), bench.sweepstake(&["run", &spec]).spawn().unwrap());
    while !bench.path("began").exists() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let first = began.elapsed().as_secs_f64();
    std::thread::sleep(Duration::from_secs(3));
    let peak_kib = |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap()
    };
    let megabytes = processes(bench, &spec).into_iter().map(peak_kib).sum::<f64>() / 1024.0;
    println!("ten million points: first task after {first:.3} s, {megabytes:.0} MiB with the agent");
    stop(bench, &spec, run);
}

fn reopen(bench: &mut Bench) {
    let text = "parameters: {a: 1..1000, b: 1..100}\nrun: /bin/true {{a}} {{b}}";
    let spec = bench.spec(text);
    let whole = seconds(bench.sweepstake(&["run", &spec])).unwrap();
    println!("100,000 finished tasks, which took {whole:.1} s");
    let show = |name: &str, took: f64| println!("  {name:<28}{took:.3} s, {:.2}% of that", 100.0 * took / whole);
    for call in ["run", "status", "plan", "stats", "export", "export --format=jsonl", "export --attempts"] {
        let arguments: Vec<_> = call.split(' ').chain([spec.as_str()]).collect();
        show(call, median((0..ROUNDS).map(|_| seconds(bench.sweepstake(&arguments)).unwrap()).collect()));
    }
    fs::write(bench.path(&spec), text.replace("1..1000", "0..1000")).unwrap();
    show("status, with 100 new points", seconds(bench.sweepstake(&["status", &spec])).unwrap());
    show("run, with 100 new points", seconds(bench.sweepstake(&["run", &spec])).unwrap());
}

fn watch(bench: &mut Bench) {
    const WINDOW: Duration = Duration::from_secs(10);
    let spec = bench.spec("parameters: {i: 1..128}\npure: true\nrun: sleep 600");
    let run = bench.sweepstake(&["run", &spec, "-j", "128"]).spawn().unwrap();
    let ticks = |pid| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).map(|n| n.parse::<f64>().unwrap()).sum::<f64>()
    };
    let [before, after] = [(); 2].map(|()| {
        std::thread::sleep(WINDOW);
        processes(bench, &spec).into_iter().map(ticks).sum::<f64>()
    });
    let share = (after - before) / rustix::param::clock_ticks_per_second() as f64 / WINDOW.as_secs_f64();
    println!("watching 128 long tasks: {:.1}% of a core with the agent", 100.0 * share);
    stop(bench, &spec, run);
}
