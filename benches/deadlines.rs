//! Deadlines met when load rises mid-run, with and without adaptation: `cargo bench --bench deadlines [FIRST_SEED]`.

use sweepstake::sim::Visible;
use sweepstake::sim::othman::Experiment;

const SEEDS: u64 = 200;

fn main() {
    let first = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(0);
    println!("of {SEEDS} deadlines that a clairvoyant scheduler meets with 20% to spare");
    println!("{:<22}{:>12}{:>14}", "the program shows", "adapting", "not adapting");
    for (shows, signs) in
        [("its progress", Visible::Progress), ("only its CPU time", Visible::Cpu), ("nothing", Visible::Nothing)]
    {
        let met = |adapts| {
            let met = (first..first + SEEDS).filter(|&seed| Experiment::new(seed, signs).lateness(adapts) <= 1.0);
            100.0 * met.count() as f64 / SEEDS as f64
        };
        println!("{shows:<22}{:>11.1}%{:>13.1}%", met(true), met(false));
    }
}
