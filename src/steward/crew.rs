//! A steward's agents. There is more than one only while attempts of a run with other settings are finishing.

use rustc_hash::FxHashMap;

use super::charges::Charges;
use super::quarters::Quarters;
use crate::facts::{AttemptId, ResourceId, StepId};
use crate::protocol::{Launch, Request, Settings};
use crate::resource::{ChildAgent, Error, Inbox, own_program};

pub struct Crew {
    agents: FxHashMap<ResourceId, ChildAgent>,
    /// The one that takes launches.
    current: Option<(ResourceId, Settings)>,
    hired: u32,
    /// Launches that need GPUs while an earlier agent has some in use, since neither knows which the other holds.
    deferred: Vec<Launch>,
    inbox: Inbox,
}

impl Crew {
    pub fn new(inbox: Inbox) -> Crew {
        Crew { agents: FxHashMap::default(), current: None, hired: 0, deferred: Vec::new(), inbox }
    }

    /// Starts an agent, unless the current one has these settings.
    pub fn configure(&mut self, settings: Settings, quarters: &Quarters) -> Result<(), Error> {
        let with_pack = |id| Settings { pack: quarters.pack(id), ..settings.clone() };
        if self.current.as_ref().is_none_or(|(id, current)| *current != with_pack(*id)) {
            self.hired += 1;
            let id = ResourceId(self.hired);
            self.agents.insert(id, ChildAgent::start(&own_program(), id, with_pack(id), self.inbox.clone())?);
            self.current = Some((id, with_pack(id)));
        }
        Ok(())
    }

    /// The agent that would run a step, and whether the step is pure.
    pub fn for_step(&self, step: StepId) -> Option<(ResourceId, bool)> {
        let (id, settings) = self.current.as_ref()?;
        Some((*id, settings.steps.get(step.index()).is_some_and(|step| step.pure)))
    }

    pub fn launch(&mut self, agent: ResourceId, launch: Launch, charges: &Charges) {
        let is_contested = || !charges.unended(|charge| charge.agent != agent && charge.share.gpus > 0).is_empty();
        if launch.share.gpus > 0 && self.agents.len() > 1 && is_contested() {
            self.deferred.push(launch);
        } else {
            self.send(agent, &Request::Launch(launch));
        }
    }

    /// Whether it had not been given to an agent yet.
    pub fn withdraw(&mut self, attempt: AttemptId) -> bool {
        self.deferred.extract_if(.., |launch| launch.attempt == attempt).count() > 0
    }

    pub fn send(&mut self, agent: ResourceId, request: &Request) {
        self.agents.entry(agent).and_modify(|agent| agent.send(request));
    }

    pub fn resize(&mut self, cores: u32) {
        let Some((agent, settings)) = &mut self.current else { return };
        settings.capacity.cores = cores;
        self.agents.entry(*agent).and_modify(|agent| agent.send(&Request::Resize(cores)));
    }

    pub fn flush(&mut self) {
        self.agents.values_mut().for_each(ChildAgent::flush);
    }

    pub fn shut_down(&mut self) {
        self.current = None;
        self.agents.values_mut().for_each(|agent| agent.send(&Request::Shutdown));
    }

    /// Lets go of earlier agents that have finished, and hands on what was waiting for them.
    pub fn review(&mut self, charges: &Charges) {
        let Some((current, _)) = self.current else { return };
        self.agents.retain(|id, _| *id == current || !charges.unended(|charge| charge.agent == *id).is_empty());
        std::mem::take(&mut self.deferred).into_iter().for_each(|launch| self.launch(current, launch, charges));
    }

    /// Forgets an agent that has gone, and says whether it was the current one.
    pub fn bury(&mut self, agent: ResourceId) -> bool {
        self.agents.remove(&agent);
        self.deferred.retain(|_| self.current.as_ref().is_some_and(|(id, _)| *id != agent));
        self.current.take_if(|(id, _)| *id == agent).is_some()
    }

    /// Returns when all attempts are gone.
    pub async fn disband(mut self) {
        self.shut_down();
        self.flush();
        for (_, agent) in self.agents {
            agent.close().await;
        }
    }
}
