//! Changes to a running sweep. All those of one `set` are checked before any is made.

use super::driver::{Engine, Halt};
use super::news::News;
use super::switchboard::Wish;
use crate::facts::{ResourceId, Share, Task};
use crate::host::clock::unix_now;
use crate::protocol::Request;
use crate::resource::Pool;
use crate::scheduler::{Event, Workload};
use crate::spec::{Change, Policy};
use crate::store::{Answer, Record};
use crate::words::grid::grid;
use crate::words::policy;
use crate::words::{count, some_of};

/// The sweep as it would be after the changes so far.
struct Draft {
    policy: Policy,
    due: Option<f64>,
    pools: Vec<Pool>,
    /// Drains and restorations, in order.
    events: Vec<Event>,
    words: Vec<String>,
}

impl Engine {
    pub(super) fn grant(&mut self, wish: Wish) -> Answer {
        let changes = match wish {
            Wish::Stop if self.halt.is_some() => return Ok(String::new()),
            Wish::Stop => {
                self.halt(Halt::Signal(libc::SIGTERM));
                return Ok(String::new());
            }
            Wish::Set(changes) if changes.is_empty() => return Ok(self.in_force()),
            Wish::Set(_) if self.halt.is_some() => return Err("the run is ending".into()),
            Wish::Set(changes) => changes,
        };
        let (policy, pools) = (self.policy.clone(), self.tasks.pools.clone());
        let mut draft = Draft { policy, due: self.due, pools, events: Vec::new(), words: Vec::new() };
        changes.into_iter().try_for_each(|(change, added)| draft.take(change, added))?;
        self.check_room(&draft.pools)?;
        self.enact(draft)
    }

    /// A task that fits nowhere fails, which nobody who gives up some slots means to happen.
    fn check_room(&mut self, pools: &[Pool]) -> Result<(), String> {
        let space = self.tasks.sweep.space.clone();
        for step in space.step_ids().filter(|&step| self.scheduler.counts(step).pending > 0) {
            let cores = self.tasks.demand(Task { step, index: 0 }).cores;
            let has_room = |pools: &[Pool]| pools.iter().any(|pool| pool.capacity.cores >= cores);
            if has_room(&self.tasks.pools) && !has_room(pools) {
                let name = &space.steps()[step.index()].name;
                return Err(format!("a task of `{name}` needs {cores} cores, and no resource would have so many"));
            }
        }
        Ok(())
    }

    fn enact(&mut self, Draft { policy, due, mut pools, events, words }: Draft) -> Answer {
        let added = pools.split_off(self.tasks.pools.len());
        self.enlist(added).map_err(|error| error.to_string())?;
        for (resource, pool) in (0..).map(ResourceId).zip(pools) {
            if pool != self.tasks.pools[resource.index()] {
                self.set_slots(resource, pool);
            }
        }
        if policy != self.policy {
            self.scheduler.handle(self.now(), Event::Policy(policy.clone()));
        }
        (self.policy, self.due) = (policy, due);
        self.tell_deadline();
        for event in events {
            self.scheduler.handle(self.now(), event);
        }
        self.record_states();
        for what in &words {
            self.record(None, &Record::Changed { at: unix_now(), what: what.clone() });
            self.tell(News::Note(what.clone()));
        }
        Ok(words.iter().map(|what| format!("{what}\n")).collect())
    }

    fn set_slots(&mut self, resource: ResourceId, pool: Pool) {
        let capacity = pool.capacity;
        self.tasks.pools[resource.index()] = pool;
        self.tasks.resize(resource, capacity);
        self.links[resource.index()].connection.send(&Request::Resize(capacity.cores));
        self.scheduler.handle(self.now(), Event::Resized(resource, capacity));
        self.record_layout(resource);
    }

    fn in_force(&self) -> String {
        let resources = (0..).map(ResourceId).zip(&self.tasks.pools);
        let rows = resources.map(|(id, pool)| [pool.name.clone(), pool.capacity.cores.to_string(), self.state_of(id)]);
        format!("{}\n{}", policy::in_force(&self.policy, self.due), grid(&["resource", "slots", "state"], rows))
    }
}

impl Draft {
    fn take(&mut self, change: Change, added: Vec<Pool>) -> Result<(), String> {
        let words = match change {
            Change::Policy(entry) => {
                let value = |draft: &Draft| {
                    let mut values = policy::values(&draft.policy, draft.due).into_iter();
                    values.find(|(key, _)| *key == entry.key).unwrap_or_default().1
                };
                let before = value(self);
                self.policy.set(&entry).map_err(|error| error.to_string())?;
                match entry.key.as_str() {
                    // Such a command often holds a token, and the journal's words end up in reports.
                    "on_finish" if self.policy.on_finish.is_some() => "on_finish was set".into(),
                    "on_finish" => "on_finish was set to none".into(),
                    key => {
                        if key == "deadline" {
                            self.move_deadline()?;
                        }
                        format!("{key} was set to {} (from {before})", value(self))
                    }
                }
            }
            Change::Slots(name, cores) => self.resize(name, cores)?,
            Change::Add(specs) => {
                if let Some(taken) = specs.iter().find(|spec| self.find(&spec.name).is_ok()) {
                    return Err(format!("there is a resource `{0}` already; `restore={0}` undoes a drain", taken.name));
                }
                added.into_iter().try_for_each(|pool| self.add(pool))?;
                format!("{} was added", some_of(specs.iter().map(|spec| &spec.name)))
            }
            Change::Drain(names) => self.order(&names, Event::Drain)? + " was drained",
            Change::Restore(names) => self.order(&names, Event::Restore)? + " was restored",
        };
        self.words.push(words);
        Ok(())
    }

    fn move_deadline(&mut self) -> Result<(), String> {
        let now = unix_now();
        self.due = self.policy.deadline.map(|deadline| deadline.due(now));
        self.due.filter(|&due| due < now).map_or(Ok(()), |due| Err(format!("cannot set the {}", policy::deadline(due))))
    }

    fn resize(&mut self, name: Option<String>, cores: u32) -> Result<String, String> {
        let only = || {
            let first = self.pools[0].entry();
            let advice =
                format!("there are several resources ({}); name one, as in {first}.slots={cores}", self.names());
            self.pools.iter().all(|pool| pool.entry() == first).then(|| first.to_owned()).ok_or(advice)
        };
        let name = name.map_or_else(only, Ok)?;
        for resource in self.find(&name)? {
            let pool = &mut self.pools[resource.index()];
            if pool.slot.is_some() {
                return Err(format!(
                    "`{name}` is made of Slurm jobs, whose size cannot change; `drain` gives them back"
                ));
            }
            pool.capacity = Share { cores, ..pool.capacity };
            pool.reach.iter_mut().for_each(|reach| reach.cores = Some(cores));
        }
        Ok(format!("{name} was set to {}", count(cores.into(), "slot")))
    }

    fn add(&mut self, pool: Pool) -> Result<(), String> {
        if let Some(holder) = self.pools.iter().find(|other| other.gpu_ids.iter().any(|id| pool.gpu_ids.contains(id))) {
            return Err(format!(
                "`{}` would share a GPU with `{}`; give it `gpus: 0`, or others in CUDA_VISIBLE_DEVICES under `env`",
                pool.name, holder.name
            ));
        }
        self.pools.push(pool);
        Ok(())
    }

    fn order(&mut self, names: &[String], event: fn(ResourceId) -> Event) -> Result<String, String> {
        for name in names {
            self.events.extend(self.find(name)?.into_iter().map(event));
        }
        Ok(some_of(names))
    }

    /// One resource, or all that an entry of the spec stands for.
    fn find(&self, name: &str) -> Result<Vec<ResourceId>, String> {
        let named =
            (0..).map(ResourceId).zip(&self.pools).filter(|(_, pool)| pool.name == name || pool.entry() == name);
        let found: Vec<_> = named.map(|(resource, _)| resource).collect();
        if found.is_empty() { Err(format!("there is no resource `{name}`, only {}", self.names())) } else { Ok(found) }
    }

    fn names(&self) -> String {
        some_of(self.pools.iter().map(Pool::entry).collect::<indexmap::IndexSet<_>>())
    }
}
