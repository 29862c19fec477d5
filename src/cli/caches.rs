//! The file caches of the hosts that a sweep has used, as `clean` sees them.

use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::loaded::Loaded;
use super::pools::specs;
use crate::report::console::say;
use crate::resource::{self, Unreachable};
use crate::spec::RemoteSpec;
use crate::store::Sweep;
use crate::words::{bytes, count, printable};

#[derive(Default)]
pub struct Caches {
    hosts: Vec<Host>,
    /// Where commands that reach a host are run.
    folder: PathBuf,
}

struct Host {
    name: String,
    remote: RemoteSpec,
    files: u64,
    bytes: u64,
}

impl Caches {
    /// Those that hold anything. A host that cannot be asked is named, and left.
    pub fn find(loaded: &Loaded, sweep: &Sweep) -> Result<Caches> {
        let used = sweep.ledger.openings().flat_map(|run| &run.resources);
        let used: FxHashSet<(&str, &str)> = used.map(|resource| (&*resource.name, &*resource.host)).collect();
        let mut specs = specs(Some(loaded))?.unwrap_or_default();
        specs.retain(|spec| spec.remote.is_some());
        let pools = resource::pools(Some(&specs), None, false)?;
        let pools = pools.into_iter().filter(|pool| used.contains(&(&pool.name, &pool.host)));
        let hosts =
            pools.filter_map(|pool| Some(Host { remote: pool.reach?.remote, name: pool.name, files: 0, bytes: 0 }));
        let mut caches = Caches { hosts: hosts.collect(), folder: loaded.recorded.folder.clone() };
        for (answer, host) in caches.ask(false)?.into_iter().zip(&mut caches.hosts) {
            match answer {
                Ok(stock) => (host.files, host.bytes) = stock,
                Err(why) => say(printable(&format!("warning: leaving the cache of {}: {why}", host.name))),
            }
        }
        caches.hosts.retain(|host| host.files > 0);
        Ok(caches)
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.hosts.iter().map(|host| host.bytes).sum()
    }

    pub fn listing(&self) -> String {
        let line = |host: &Host| {
            let (name, files, size) = (printable(&host.name), count(host.files, "file"), bytes(host.bytes));
            format!("{files} in the cache on {name}, which all your sweeps there share: {size}\n")
        };
        self.hosts.iter().map(line).collect()
    }

    /// Gives the bytes freed.
    pub fn empty(&self, troubles: &mut Vec<String>) -> Result<u64> {
        let mut freed = 0;
        for (answer, host) in self.ask(true)?.into_iter().zip(&self.hosts) {
            match answer {
                Ok((_, bytes)) => freed += bytes,
                Err(why) => troubles.push(format!("cannot empty the cache of {}: {why}", host.name)),
            }
        }
        Ok(freed)
    }

    /// All hosts at once.
    fn ask(&self, empties: bool) -> Result<Vec<Result<(u64, u64), Unreachable>>> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let call =
                |host: &Host| tokio::spawn(resource::take_stock(host.remote.clone(), self.folder.clone(), empties));
            let mut answers = Vec::new();
            for call in self.hosts.iter().map(call).collect::<Vec<_>>() {
                answers.push(call.await?);
            }
            Ok(answers)
        })
    }
}
