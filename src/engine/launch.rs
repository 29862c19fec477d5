//! Turns the scheduler's choice of a task into what an agent needs to start it.

use std::path::{Path, PathBuf};

use super::driver::Engine;
use crate::facts::{ResourceId, Task};
use crate::protocol::Launch;
use crate::resource::Freight;
use crate::scheduler::Workload;
use crate::space::{Places, Reference};
use crate::store::{At, Error, Inputs, Recipe, Result, Start, Table, TaskTable};

impl Engine {
    /// Fills in the recipe of `start`.
    pub(super) fn prepare(&mut self, start: &mut Start, ordinal: u32) -> Result<(Launch, Freight)> {
        let (space, task) = (self.tasks.sweep.space.clone(), start.place);
        let (step, bound) = (&space.steps()[task.step.index()], space.bind(task));
        if step.restricted {
            self.tasks.meets_requirements(task, start.resource)?;
        }
        let (mut upstream, mut needed) = (Vec::new(), Vec::new());
        for &reference in &step.references {
            let path = self.locate(task, reference, start.resource, &mut needed)?;
            let there = path.as_ref().map(|path| self.links[start.resource.index()].path(path));
            upstream.push((reference, there.as_deref().map_or(Ok(String::new()), text)?));
            needed.extend(path);
        }
        let checkpoint = self.checkpoint_for(start, &mut needed).map(Box::new);
        let spent = self.origin_of(start.attempt).map_or(0.0, |earlier| earlier.usage.seconds);
        let sweep = &mut self.tasks.sweep;
        let out = step.uses_out.then(|| self.links[start.resource.index()].path(&sweep.folder.work(start.attempt)));
        let out_text = out.as_deref().map_or(Ok(String::new()), text)?;
        let saves_in = checkpoint.as_ref().map_or(Ok(String::new()), |checkpoint| text(&checkpoint.folder))?;
        let places = Places { out: &out_text, checkpoint: &saves_in, cores: start.share.cores, upstream: &upstream };
        let invocation = bound.invocation(&places)?;

        let sources = sweep.recipes.tracker.sources(&invocation.mentions())?;
        let inputs = sweep.recipes.inputs(task, &bound)?;
        sweep.record_files(&sources, &inputs, &mut self.journal);
        self.sources_used.insert(sources.digest);
        self.experience.meet(task.step, step, &sources, &sweep.spec_folder);
        start.recipe =
            Recipe { inputs: inputs.digest, sources: sources.digest, ..sweep.recipes.without_files(task, &bound)? };
        start.input_bytes = self.tasks.input_bytes(task);
        let may_copy = step.pure && self.links[start.resource.index()].lease.is_some();
        let reread = if may_copy { self.reread(task, &inputs) } else { Vec::new() };
        let launch = Launch {
            attempt: start.attempt,
            task: start.id,
            ordinal,
            step: task.step,
            share: start.share,
            timeout: bound.demand_at(start.share.cores)?.timeout.map(|whole| (whole - spent).max(0.0)),
            script: invocation.script,
            argv: invocation.argv,
            env: invocation.env,
            out,
            templates: invocation.templates,
            outputs: invocation.outputs,
            checkpoint,
        };
        Ok((launch, Freight { sources, inputs: inputs.parts, upstream: needed, reread }))
    }

    /// The inputs that the step is known to read repeatedly or at random.
    fn reread(&mut self, task: Task, inputs: &Inputs) -> Vec<String> {
        if inputs.parts.is_empty() || !self.scheduler.description(task.step).rereads_any() {
            return Vec::new();
        }
        let (point, description) = (self.tasks.features(task), self.scheduler.description(task.step));
        let paths = inputs.parts.iter().flat_map(|set| &set.files).map(|(path, _)| path);
        paths.filter(|path| description.rereads(path, &point)).cloned().collect()
    }

    /// The path that a reference to another task stands for; none before the first link of a chain.
    /// The results that a table points to are added to `rows`, if the resource has to be sent them.
    fn locate(
        &mut self,
        task: Task,
        reference: Reference,
        resource: ResourceId,
        rows: &mut Vec<PathBuf>,
    ) -> Result<Option<PathBuf>> {
        let space = self.tasks.sweep.space.clone();
        let from = match reference {
            Reference::Out(step) | Reference::Table(step) => step,
            Reference::Previous => task.step,
        };
        let Some((number, link, group)) = space.needs_of(task).find(|(_, link, _)| link.from == from) else {
            return Ok(None);
        };
        let mut sources = link.sources(group).map(|index| Task { step: from, index });
        if !matches!(reference, Reference::Table(_)) {
            let Some(source) = sources.next() else { return Ok(None) };
            let sweep = &self.tasks.sweep;
            let folder = sweep.folder.result(&sweep.result_name(source));
            // It may have run before any step asked for its folder.
            if sweep.entry(source).and_then(|entry| entry.result).is_some_and(|accepted| !accepted.has_folder) {
                std::fs::create_dir_all(&folder).at("create", &folder)?;
            }
            return Ok(Some(folder));
        }
        let (sweep, sources) = (&self.tasks.sweep, sources.collect::<Vec<_>>());
        let mirror = self.links[resource.index()].prefix.is_some().then_some(resource);
        if mirror.is_some() && space.steps()[from.index()].uses_out {
            rows.extend(sources.iter().map(|&source| sweep.folder.result(&sweep.result_name(source))));
        }
        let path = sweep.folder.table(self.run, number, group, mirror);
        if !self.tables.contains(&path) {
            self.write_table(&path, &sources, resource)?;
            self.tables.insert(path.clone());
        }
        Ok(Some(path))
    }

    /// A program reads this table, so values get no guard against spreadsheets.
    fn write_table(&mut self, path: &Path, rows: &[Task], reader: ResourceId) -> Result<()> {
        self.journal.flush()?;
        let steps: Vec<_> = rows.first().map(|task| task.step).into_iter().collect();
        let mut table = TaskTable::new(&self.tasks.sweep, &steps, rows.iter().copied())?;
        let written = |result: csv::Result<()>| result.map_err(std::io::Error::from).at("write", path);
        let folder = path.parent().unwrap_or(path);
        let file = std::fs::create_dir_all(folder).and_then(|()| std::fs::File::create(path)).at("create", path)?;
        let mut csv = csv::Writer::from_writer(file);
        written(csv.write_record(table.columns().iter().map(|column| &column.name)))?;
        table.for_each(|row| {
            // The last column is `task_out`.
            let (out, others) = row.split_last().expect("a table has columns");
            let out = out.as_ref().map(|out| self.links[reader.index()].path(Path::new(out))).unwrap_or_default();
            let others = others.iter().map(|cell| cell.as_deref().unwrap_or_default().as_bytes());
            written(csv.write_record(others.chain([out.as_os_str().as_encoded_bytes()])))
        })?;
        csv.flush().at("write", path)
    }
}

fn text(path: &Path) -> Result<String, Error> {
    path.to_str().map(str::to_owned).ok_or_else(|| std::io::Error::other("the path is not UTF-8")).at("use", path)
}
