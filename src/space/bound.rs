//! One task with its values at hand.

use super::Space;
use super::layout::Layout;
use super::render::{Invocation, Places, Setting, Texts};
use crate::expr::{Expr, Names, Value};
use crate::facts::{Demand, Task, TaskId};
use crate::spec::yaml::Site;
use crate::spec::{Grid, Source, SpecError, StepSpec, Written, fingerprint};

pub struct Bound<'a> {
    space: &'a Space,
    step: &'a StepSpec,
    layout: &'a Layout,
    /// By slot. What the step does not see is absent.
    point: Vec<Option<Value>>,
    /// By the step's columns, where those differ from the slots.
    projected: Option<Vec<Option<Value>>>,
    failure: Option<SpecError>,
}

/// The condition of `--only`.
#[derive(Clone, Debug)]
pub struct Filter(Written<Expr>);

/// What a filter may name beside the columns, unless a column has that name.
const FILTER_NAMES: [&str; 3] = ["step", "task_step", "task_id"];

impl Filter {
    pub(super) fn slots(&self) -> &[usize] {
        self.0.parsed.slots()
    }

    pub(super) fn reads_id(&self, grid: &Grid) -> bool {
        self.slots()
            .iter()
            .any(|slot| slot.checked_sub(grid.columns.len()).is_some_and(|at| FILTER_NAMES[at] == "task_id"))
    }
}

impl Space {
    pub fn bind(&self, task: Task) -> Bound<'_> {
        let (step, layout) = (&self.spec.steps[task.step.index()], &self.layouts[task.step.index()]);
        let (mut point, failure) = self.points.get(&self.spec.grid, layout.tasks.first_member(task.index));
        layout.hidden.iter().for_each(|&slot| point[slot] = None);
        let projected = step.per.as_ref().map(|_| layout.slots.iter().map(|&slot| point[slot].clone()).collect());
        Bound { space: self, step, layout, point, projected, failure }
    }

    pub fn filter(&self, text: &str) -> Result<Filter, SpecError> {
        let names = Names::new(self.spec.grid.columns.iter().map(String::as_str).chain(FILTER_NAMES), 0);
        let site = Site::verbatim(Source::inline("--only", text).into(), 0);
        Written::new(text, &site, |text| Expr::parse(text, &names)).map(Filter)
    }
}

impl Bound<'_> {
    /// By the step's columns; `None` where a parameter is absent.
    pub fn values(&self) -> &[Option<Value>] {
        self.projected.as_ref().unwrap_or(&self.point)
    }

    /// A hash of the step's name and of the names and values that identify the task, in the order of the names.
    pub fn id(&self) -> TaskId {
        let columns = &self.space.spec.grid.columns;
        let pair = |&slot: &usize| Some([columns[slot].as_str(), self.point[slot].as_ref()?.as_str()]);
        let texts = [self.step.name.as_str()].into_iter().chain(self.layout.by_name.iter().filter_map(pair).flatten());
        TaskId(fingerprint(texts.map(Some)).to_be_bytes())
    }

    /// At the fewest cores that it may be given.
    pub fn demand(&self) -> Result<Demand, SpecError> {
        self.demand_at(0)
    }

    /// Its other amounts may depend on the number of cores.
    pub fn demand_at(&self, cores: u32) -> Result<Demand, SpecError> {
        self.setting()?.demand(cores)
    }

    /// Paths and patterns, in which the text of values matches only itself.
    pub fn inputs(&self) -> Result<Vec<String>, SpecError> {
        self.setting()?.inputs()
    }

    pub fn invocation(&self, places: &Places) -> Result<Invocation, SpecError> {
        self.setting()?.invocation(places)
    }

    pub fn texts(&self) -> Result<Texts, SpecError> {
        self.setting()?.texts()
    }

    /// Whether `requires` holds for a resource. One that lacks an attribute on which the answer depends does not fit.
    pub fn fits(&self, attributes: &[(String, String)]) -> Result<bool, SpecError> {
        let Some(requires) = &self.step.requires else { return Ok(true) };
        let value = |name| attributes.iter().find(|(known, _)| known == name).map(|(_, text)| Value::new(text));
        let scope: Vec<_> = self.point.iter().cloned().chain(requires.attributes.iter().map(value)).collect();
        let lacks_attribute =
            |slots: &[usize]| slots.iter().any(|&slot| slot >= self.point.len() && scope[slot].is_none());
        requires.condition.apply(|condition| match condition.holds(&scope) {
            Err(_) if lacks_attribute(condition.slots()) => Ok(false),
            outcome => outcome,
        })
    }

    /// `None` if the step lacks a name that the filter uses. A filter that needs an absent parameter does not match.
    pub fn matches(&self, Filter(filter): &Filter) -> Result<Option<bool>, SpecError> {
        let slots = filter.parsed.slots();
        if slots.iter().any(|slot| self.layout.hidden.contains(slot)) {
            return Ok(None);
        }
        let mut scope = std::borrow::Cow::Borrowed(&self.point);
        if slots.last().is_some_and(|&slot| slot >= self.point.len()) {
            let id = self.id().to_string();
            scope.to_mut().extend([&self.step.name, &self.step.name, &id].map(|text| Some(Value::new(text))));
        }
        filter.apply(|filter| match filter.holds(scope.as_slice()) {
            Err(_) if slots.iter().any(|&slot| scope[slot].is_none()) => Ok(Some(false)),
            outcome => outcome.map(Some),
        })
    }

    fn setting(&self) -> Result<Setting<'_>, SpecError> {
        self.failure.clone().map_or_else(|| Ok(Setting::new(self.space, self.step, &self.point)), Err)
    }
}
