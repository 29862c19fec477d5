//! Turns the scheduler's choice of a task into what an agent needs to start it.

use std::path::{Path, PathBuf};

use super::driver::Engine;
use crate::facts::Task;
use crate::protocol::Launch;
use crate::space::{Places, Reference};
use crate::store::{At, Error, Recipe, Result, Start, Table, TaskTable};

impl Engine {
    /// Fills in the recipe of `start`.
    pub(super) fn prepare(&mut self, start: &mut Start, ordinal: u32) -> Result<Launch> {
        let (space, task) = (self.tasks.sweep.space.clone(), start.place);
        let (step, bound) = (&space.steps()[task.step.index()], space.bind(task));
        if step.restricted {
            self.tasks.meets_requirements(task, start.resource)?;
        }
        let mut upstream = Vec::new();
        for &reference in &step.references {
            upstream.push((reference, self.locate(task, reference)?.map_or(Ok(String::new()), |path| text(&path))?));
        }
        let sweep = &mut self.tasks.sweep;
        let out = step.uses_out.then(|| sweep.folder.work(start.attempt));
        let out_text = out.as_deref().map_or(Ok(String::new()), text)?;
        let invocation = bound.invocation(&Places { out: &out_text, cores: start.share.cores, upstream: &upstream })?;

        let sources = sweep.recipes.tracker.sources(&invocation.mentions())?;
        let inputs = sweep.recipes.inputs(task, &bound)?;
        sweep.record_files(&sources, &inputs, &mut self.journal);
        self.sources_used.insert(sources.digest);
        self.experience.meet(task.step, step, &sources, &sweep.spec_folder);
        start.recipe =
            Recipe { inputs: inputs.digest, sources: sources.digest, ..sweep.recipes.without_files(task, &bound)? };
        start.input_bytes = self.tasks.input_bytes(task);
        Ok(Launch {
            attempt: start.attempt,
            task: start.id,
            ordinal,
            step: task.step,
            share: start.share,
            timeout: bound.demand()?.timeout,
            script: invocation.script,
            argv: invocation.argv,
            env: invocation.env,
            out,
            templates: invocation.templates,
            outputs: invocation.outputs,
        })
    }

    /// The path that a reference to another task stands for; none before the first link of a chain.
    fn locate(&mut self, task: Task, reference: Reference) -> Result<Option<PathBuf>> {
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
        let path = self.tasks.sweep.folder.table(self.run, number, group);
        if !self.tables.contains(&path) {
            self.write_table(&path, &sources.collect::<Vec<_>>(), from)?;
            self.tables.insert(path.clone());
        }
        Ok(Some(path))
    }

    /// A program reads this table, so values get no guard against spreadsheets.
    fn write_table(&mut self, path: &Path, rows: &[Task], step: crate::facts::StepId) -> Result<()> {
        self.journal.flush()?;
        let mut table = TaskTable::new(&mut self.tasks.sweep, &[step], rows.iter().copied())?;
        let written = |result: csv::Result<()>| result.map_err(std::io::Error::from).at("write", path);
        let folder = path.parent().unwrap_or(path);
        let file = std::fs::create_dir_all(folder).and_then(|()| std::fs::File::create(path)).at("create", path)?;
        let mut csv = csv::Writer::from_writer(file);
        written(csv.write_record(table.columns().iter().map(|column| &column.name)))?;
        table.for_each(|row| written(csv.write_record(row.iter().map(|cell| cell.as_deref().unwrap_or_default()))))?;
        csv.flush().at("write", path)
    }
}

fn text(path: &Path) -> Result<String, Error> {
    path.to_str().map(str::to_owned).ok_or_else(|| std::io::Error::other("the path is not UTF-8")).at("use", path)
}
