//! The part of the knowledge base that holds the logs of batch queues, a folder for each cluster.

use std::fs;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::base::VERSION_FOLDER;
use super::file::{self, Stored};
use super::shelf::{self, Shelf};
use super::{Error, Found, Job, Knowledge, Log, Pseudonyms, privacy};

const MOST_CLUSTERS: usize = 64;
const MOST_BYTES: u64 = 256 << 20;
const KEY_EXTENSION: &str = "key";

impl Knowledge {
    /// One cluster's jobs, oldest first.
    pub fn jobs(&self, cluster: &str) -> Found<Job> {
        let Found { items, troubles } = shelf::read_all::<Log>(&[self.cluster_folder(cluster)]);
        Found { items: items.into_iter().flat_map(|log| log.jobs).collect(), troubles }
    }

    /// Every cluster's, by name.
    pub fn logs(&self) -> Result<Found<Log>, Error> {
        let mut found = shelf::read_all::<Log>(&self.cluster_folders()?);
        found.items.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        Ok(found)
    }

    /// Adds what a sweep saw, without reading what is there unless it is time to tidy.
    pub fn add_log(&self, log: Log) -> Result<(), Error> {
        let folder = self.cluster_folder(&log.cluster);
        file::add(&folder, &[log], false)?;
        if Shelf::<Log>::tidy(&folder)? { self.evict_clusters() } else { Ok(()) }
    }

    /// Adds a log from elsewhere, and returns how many of its jobs are new and kept.
    pub fn absorb_log(&self, log: Log) -> Result<usize, Error> {
        let folder = self.cluster_folder(&log.cluster);
        let mut shelf = Shelf::<Log>::read(&folder);
        let mut known: FxHashMap<_, Vec<Job>> = FxHashMap::default();
        for job in shelf.items.iter().flat_map(|log| &log.jobs) {
            known.entry(job.id.clone()).or_default().push(job.clone());
        }
        let is_new = |job: &&Job| known.get(&job.id).is_none_or(|namesakes| !namesakes.iter().any(|old| old.is(job)));
        shelf.items.push(log);
        Log::merge(&mut shelf.items);
        Log::trim(&mut shelf.items);
        let added = shelf.items.iter().flat_map(|log| &log.jobs).filter(is_new).count();
        shelf.rewrite(&folder)?;
        self.evict_clusters()?;
        Ok(added)
    }

    /// Removes damaged files and the `chosen` jobs, of one cluster or of all. Returns how many jobs are forgotten.
    pub fn forget_jobs(&self, cluster: Option<&str>, chosen: impl Fn(&Job) -> bool) -> Result<usize, Error> {
        let mut forgotten = 0;
        for folder in cluster.map_or_else(|| self.cluster_folders(), |name| Ok(vec![self.cluster_folder(name)]))? {
            let mut shelf = Shelf::<Log>::read_whole(&folder)?;
            let jobs: usize =
                shelf.items.iter_mut().map(|log| log.jobs.extract_if(.., |job| chosen(job)).count()).sum();
            if jobs > 0 || !shelf.troubles.is_empty() {
                shelf.rewrite(&folder)?;
            }
            forgotten += jobs;
        }
        Ok(forgotten)
    }

    /// Makes the key if there is none. Of several that were made at once, all come to use the first by name.
    pub fn pseudonyms(&self) -> Result<Pseudonyms, Error> {
        let folder = self.queues_folder();
        let path = match shelf::list(&folder, KEY_EXTENSION)?.into_iter().next() {
            Some(path) => path,
            None => file::put(&folder, KEY_EXTENSION, &privacy::secret(), true)?,
        };
        Ok(Pseudonyms::keyed(&fs::read(&path).map_err(Error::io("read", &path))?))
    }

    fn evict_clusters(&self) -> Result<(), Error> {
        Shelf::<Log>::evict(self.cluster_folders()?, MOST_CLUSTERS, MOST_BYTES)
    }

    fn queues_folder(&self) -> PathBuf {
        self.path().join(VERSION_FOLDER).join("queues")
    }

    fn cluster_folder(&self, cluster: &str) -> PathBuf {
        self.queues_folder().join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(Log::name(cluster).as_bytes())))
    }

    fn cluster_folders(&self) -> Result<Vec<PathBuf>, Error> {
        shelf::folders(&self.queues_folder())
    }
}
