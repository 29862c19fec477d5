//! Which tasks `--only` picks.

use sweepstake::facts::Task;
use sweepstake::space::Space;
use sweepstake::spec::{Outside, Overrides, Source, Spec};

#[test]
fn shared_verdicts_pick_what_a_look_at_each_task_picks() {
    let specs = [
        "parameters: {a: 1..6, b: 1..5, c: 1..4}\nwhere: a != b\nrun: x",
        "parameters: [{a: 1..3, b: 1..4, c: 1..4}, {c: 5..9, b: 2..5, a: 2..6}]\nrun: x",
        "parameters: {a: 1..6, b: 1..5, c: 1..4}\nsteps: {m: {per: [b, a], run: x}, n: {needs: [m], run: x}}",
    ];
    for text in specs {
        let spec = Spec::load(&Source::inline("s.yaml", text), &Overrides::default(), &mut Outside::live());
        let space = Space::new(spec.unwrap()).unwrap();
        for condition in ["a == 2", "c > b", "a + b + c == 9", "step != 'm' and b < 3", "task_id < 'c'"] {
            let (filter, mut picked) = (space.filter(condition).unwrap(), Vec::new());
            space.step_ids().for_each(|step| space.each_match(step, &filter, |task| picked.push(task)).unwrap());
            let holds = |task: &Task| space.bind(*task).matches(&filter).unwrap() == Some(true);
            assert!(!picked.is_empty() && space.tasks().filter(holds).eq(picked), "{condition} in {text}");
        }
    }
}
