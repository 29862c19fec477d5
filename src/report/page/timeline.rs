//! The timeline by resource: a bar for each attempt, with lines to its replicas and to where it moved.

use maud::{Markup, html};
use rustc_hash::FxHashMap;

use super::chronicle::{Chronicle, MOST_NAMED, Stint};
use super::load;
use super::parts::{note, text};
use super::plot::{fill_key, key, line_key, place};
use super::scale::{Scale, Unit};
use crate::facts::{Kind, Outcome};
use crate::words::duration;

const MOST_LANES: usize = 200;
const MOST_RESOURCES: usize = 40;
/// The height of the line that names a resource.
pub const NAME: usize = 24;
/// So many steps have a shade of their own.
pub const SHADES: usize = 5;

/// How attempts are drawn, by outcome: a class, and its meaning.
pub const LOOKS: [(&str, &str); 5] = [
    ("won", "done"),
    ("lost", "lost a race"),
    ("failed", "failed"),
    ("cut", "saved or cut off"),
    ("running", "running"),
];

/// The index of its look.
pub fn look(stint: &Stint) -> usize {
    match stint.outcome {
        Some(Outcome::Won) => 0,
        Some(Outcome::Lost) => 1,
        Some(Outcome::Failed(_)) => 2,
        Some(Outcome::Interrupted) => 3,
        None => 4,
    }
}

/// The mark at the start of a replica or a migration.
pub fn mark(kind: Kind, x: &str, y: usize) -> Markup {
    html! { @if matches!(kind, Kind::Replica | Kind::Migration) { use href={ "#" (kind.name()) } x=(x) y=(y) {} } }
}

pub fn section(chronicle: &Chronicle) -> Option<Markup> {
    let stints = Some(&chronicle.stints).filter(|stints| !stints.is_empty())?;
    let clock = Scale::new(0.0, chronicle.seconds.max(1e-3), false, Unit::Seconds);
    let lanes = Lanes::of(chronicle);
    let by_step = lanes.is_some() && (2..=SHADES).contains(&chronicle.steps.len());
    let (marks, height) = match &lanes {
        Some(lanes) => lanes.draw(chronicle, clock, by_step),
        None => load::draw(chronicle, clock),
    };
    Some(html! {
        (note(match lanes {
            Some(_) => "Each bar is an attempt; point at one for its task. A line leads from an attempt to its replica, or to where it moved.",
            None => "There are too many attempts to draw each, so this is the number of cores at work on each resource.",
        }))
        ul.legend {
            @if by_step { @for (index, step) in chronicle.steps.iter().enumerate() { (fill_key(&format!("won s{index}"), &text(step, 30))) } }
            @for (index, (class, meaning)) in LOOKS.iter().enumerate().skip(by_step.into()) {
                @if stints.iter().any(|stint| look(stint) == index) { (fill_key(class, meaning)) }
            }
            @for kind in [Kind::Replica, Kind::Migration] {
                @if stints.iter().any(|stint| stint.kind == kind) { (key(mark(kind, "11", 6), kind.name())) }
            }
            @if chronicle.runs.len() > 1 { (line_key("run", "a new run; the pause before it is left out")) }
        }
        figure.chart.timeline {
            svg height=(height + 24) role="img" aria-label="Attempts on each resource over time" {
                @for (at, label) in clock.ticks() {
                    line.grid x1=(place(at)) x2=(place(at)) y1=(NAME) y2=(height + 4) {}
                    text.x x=(place(at)) y=(height + 18) { (label) }
                }
                @for (began, _) in chronicle.runs.iter().skip(1).take(200) {
                    line.run x1=(place(clock.place(*began))) x2=(place(clock.place(*began))) y2=(height) {}
                }
                (marks)
            }
        }
    })
}

/// Rows within each resource, such that no two attempts in a row overlap.
struct Lanes {
    /// By stint.
    lane: Vec<usize>,
    /// By resource.
    counts: Vec<usize>,
}

impl Lanes {
    /// `None` where there is too much to draw.
    fn of(chronicle: &Chronicle) -> Option<Lanes> {
        let stints = Some(&chronicle.stints).filter(|stints| stints.len() <= MOST_NAMED)?;
        let mut order: Vec<usize> = (0..stints.len()).collect();
        order.sort_by(|&a, &b| stints[a].from.total_cmp(&stints[b].from));
        let (mut ends, mut lane) = (vec![Vec::new(); chronicle.resources.len()], vec![0; stints.len()]);
        for index in order {
            let (stint, unseen) = (&stints[index], chronicle.seconds / 2000.0);
            let ends = &mut ends[stint.resource as usize];
            lane[index] = ends.iter().position(|&end| end <= stint.from + unseen).unwrap_or(ends.len());
            ends.resize(ends.len().max(lane[index] + 1), 0.0);
            ends[lane[index]] = stint.until();
        }
        let counts: Vec<usize> = ends.iter().map(Vec::len).collect();
        let used = counts.iter().filter(|&&count| count > 0).count();
        (counts.iter().sum::<usize>() <= MOST_LANES && used <= MOST_RESOURCES).then_some(Lanes { lane, counts })
    }

    /// With its height.
    fn draw(&self, chronicle: &Chronicle, clock: Scale, by_step: bool) -> (Markup, usize) {
        let Chronicle { stints, names, resources, .. } = chronicle;
        let pitch = (420 / self.counts.iter().sum::<usize>()).clamp(5, 22);
        let (mut tops, mut height) = (Vec::new(), 0);
        for &count in &self.counts {
            tops.push(height + NAME);
            height += if count > 0 { NAME + count * pitch } else { 0 };
        }
        let thickness = pitch - pitch.div_ceil(8);
        let top = |index: usize| tops[stints[index].resource as usize] + self.lane[index] * pitch;
        let (x, middle) = (|time: f64| place(clock.place(time)), |index: usize| top(index) + thickness / 2);
        let by_attempt: FxHashMap<_, _> = names.iter().enumerate().map(|(index, name)| (name.attempt, index)).collect();
        let source = |index: usize| match stints[index].kind {
            Kind::Migration => {
                let super::chronicle::Name { task, attempt, .. } = names[index];
                let earlier = names.iter().filter(|name| name.task == task && name.attempt < attempt);
                by_attempt.get(&earlier.map(|name| name.attempt).max()?).copied()
            }
            _ => by_attempt.get(&names[index].original?).copied(),
        };
        let marks = html! {
            @for (index, name) in resources.iter().enumerate().filter(|&(index, _)| self.counts[index] > 0) {
                text.name y=(tops[index] - 6) { (text(name, 40)) }
            }
            @for (index, (stint, name)) in stints.iter().zip(names).enumerate() {
                @let (class, meaning) = LOOKS[look(stint)];
                @let width = place(((stint.until() - stint.from) / chronicle.seconds).max(0.002));
                rect class={ (class) @if by_step { " s" (stint.step) } } x=(x(stint.from)) y=(top(index)) width=(width) height=(thickness) {
                    title {
                        (text(&name.label, 80)) "\n" (meaning) ", " (duration(stint.seconds.into()))
                        @if stint.kind != Kind::First { ", " (stint.kind.name()) }
                    }
                }
            }
            @for (index, stint) in stints.iter().enumerate() {
                @if let Some(source) = source(index) {
                    line.link x1=(x(stints[source].until().min(stint.from))) y1=(middle(source)) x2=(x(stint.from)) y2=(middle(index)) {}
                }
                (mark(stint.kind, &x(stint.from), middle(index)))
            }
        };
        (marks, height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::{AttemptId, TaskId};
    use crate::report::page::chronicle::Name;

    /// One task that is saved on `a` and moves to `b`, and `others` that run on `a` beside it.
    fn moving(others: usize) -> String {
        let stint = |from, resource, kind, outcome| Stint {
            from,
            seconds: 5.0,
            unseen: 0.0,
            predicted: None,
            resource,
            step: 0,
            cores: 1,
            kind,
            outcome: Some(outcome),
        };
        let mut stints =
            vec![stint(0.0, 0, Kind::First, Outcome::Interrupted), stint(5.0, 1, Kind::Migration, Outcome::Won)];
        stints.extend((0..others).map(|_| stint(1.0, 0, Kind::First, Outcome::Won)));
        let name = |n: usize| Name {
            attempt: AttemptId(n as u64),
            task: TaskId([n.max(1) as u8; 16]),
            label: "n=1".into(),
            original: None,
        };
        let (names, resources) = ((0..stints.len()).map(name).collect(), ["a".into(), "b".into()].into());
        section(&Chronicle { stints, names, resources, seconds: 10.0, ..Chronicle::default() }).unwrap().into_string()
    }

    #[test]
    fn attempts_that_overlap_get_rows_of_their_own_and_a_migration_is_linked_to_its_source() {
        let page = moving(1);
        for mark in
            [r#"class="cut" x="0%" y="24""#, r#"class="won" x="10%" y="46""#, r#"x1="50%" y1="33" x2="50%" y2="101""#]
        {
            assert!(page.contains(mark), "{mark} in {page}");
        }
    }

    #[test]
    fn many_attempts_are_summed_and_migrations_still_marked() {
        let page = moving(50_000);
        assert!(
            page.len() < 30_000 && page.contains("up to 50,001 cores") && page.matches("#migration").count() == 2,
            "{page}"
        );
    }
}
