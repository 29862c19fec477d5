//! A pilot's files in the sweep folder, through which it is found again and speaks when no link is up.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::facts::Allocation;
use crate::host::folders::look_afresh;

const FOLDER: &str = "slurm";

/// Written before a job is submitted, so that no crash can leave a job that nobody knows of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// A copy of the sweep folder has another id, and must leave the original's jobs alone.
    pub sweep: u64,
    pub entry: String,
    pub index: u32,
    pub allocation: Allocation,
    /// The entry's `cores`.
    pub most_cores: Option<u32>,
    /// These let a run that lacks the entry reach the job.
    pub partition: Option<String>,
    pub scratch: Option<String>,
    pub agent: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Papers {
    folder: PathBuf,
    /// The job's name, which no other has.
    pub name: String,
}

impl Papers {
    pub fn new(sweep_folder: &Path) -> Papers {
        Papers { folder: sweep_folder.join(FOLDER), name: format!("sweepstake-{:012x}", fastrand::u64(..1 << 48)) }
    }

    pub fn of(ticket: &Path) -> Option<Papers> {
        ticket.extension().filter(|extension| *extension == "json")?;
        Some(Papers { folder: ticket.parent()?.into(), name: ticket.file_stem()?.to_str()?.into() })
    }

    /// Of the jobs that earlier runs of this sweep did not see to their end, latest first.
    pub fn left_in(sweep_folder: &Path, sweep: u64) -> Vec<(Papers, Ticket)> {
        let read = |entry: fs::DirEntry| {
            let papers = Papers::of(&entry.path())?;
            papers.read().ok().map(|ticket| (papers, ticket))
        };
        let all = fs::read_dir(sweep_folder.join(FOLDER)).into_iter().flatten().flatten().filter_map(read);
        let mut ours: Vec<_> = all.filter(|(_, ticket)| ticket.sweep == sweep).collect();
        ours.sort_by_cached_key(|(papers, _)| Reverse(papers.ticket().metadata().and_then(|it| it.modified()).ok()));
        ours
    }

    /// To be called before looking for a file that another machine makes or removes.
    pub(super) fn refresh(&self) {
        look_afresh(&self.folder);
    }

    /// Whether the sweep has given the job up. A file server that fails proves nothing.
    pub fn are_revoked(&self) -> bool {
        self.read().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) && self.folder.is_dir()
    }

    pub fn read(&self) -> io::Result<Ticket> {
        self.refresh();
        Ok(serde_json::from_slice(&fs::read(self.ticket())?)?)
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    pub fn ticket(&self) -> PathBuf {
        self.file("json")
    }

    /// The job makes this when it is ready, which is seen sooner and more cheaply than by asking Slurm.
    pub fn sign_of_life(&self) -> PathBuf {
        self.file("up")
    }

    /// The results that the job could not hand over, as the messages that it would have sent.
    pub fn bequest(&self) -> PathBuf {
        self.file("left")
    }

    pub(super) fn issue(&self, ticket: &Ticket) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = File::create(self.ticket())?;
        file.write_all(&serde_json::to_vec(ticket)?)?;
        // NFS reports a full quota only now.
        file.sync_data()
    }

    pub(super) fn sbatch_options(&self) -> [String; 3] {
        let output = self.file("out").display().to_string();
        // `%` starts a pattern, unless the path holds a backslash.
        let output = if output.contains('\\') { output.replace('\\', r"\\") } else { output.replace('%', "%%") };
        [format!("--job-name={}", self.name), format!("--output={output}"), "--chdir=/".into()]
    }

    /// The end of what the job and Slurm printed. `None` if the job never opened its output.
    pub(super) fn last_words(&self) -> Option<String> {
        let (mut file, mut bytes) = (File::open(self.file("out")).ok()?, Vec::new());
        let _ = file.seek(SeekFrom::End(-2048));
        file.read_to_end(&mut bytes).ok()?;
        Some(super::text::last_lines(&String::from_utf8_lossy(&bytes)).unwrap_or_default())
    }

    /// A job that finds itself without its ticket ends.
    pub(super) fn discard(&self) {
        ["json", "up", "left", "out"].into_iter().for_each(|extension| drop(fs::remove_file(self.file(extension))));
    }
}
