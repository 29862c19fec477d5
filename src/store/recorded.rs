//! The spec and options of the latest run, kept so that a sweep folder can be resumed and read on its own.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::{At, Error, Result, if_present};
use super::folder::{Durability, Folder, replace};
use crate::spec::{Outside, Source};

const SPEC: &str = "spec.json";
const OUTSIDE: &str = "outside.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub spec: Text,
    /// The spec's folder.
    pub folder: PathBuf,
    /// How far below it the sweep folder lay, so that the two can move together.
    #[serde(default)]
    depth: Option<usize>,
    pub options: Options,
}

/// A file as it was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Text {
    pub name: String,
    pub text: String,
}

/// From the command line. `--stale` is not among them: it answers for one edit, not for later ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub parameters: Vec<String>,
    pub policy: Vec<String>,
    pub only: Option<String>,
    pub jobs: Option<u32>,
    pub on: Vec<String>,
    pub resources: Option<Text>,
    pub keep_going: bool,
}

impl Recorded {
    pub fn new(source: Source, options: Options) -> Recorded {
        Recorded { spec: Text { name: source.name, text: source.text }, folder: source.folder, depth: None, options }
    }

    pub fn source(&self, text: &Text) -> Source {
        Source { name: text.name.clone(), text: text.text.clone(), folder: self.folder.clone() }
    }

    pub fn read(folder: &Folder) -> Result<Option<Recorded>> {
        let Some(mut recorded) = read::<Recorded>(&folder.root().join(SPEC))? else { return Ok(None) };
        if let Some(above) = recorded.depth.take().and_then(|depth| folder.root().ancestors().nth(depth))
            && (recorded.spec_file(above).is_file() || !recorded.folder.is_dir())
        {
            recorded.folder = above.to_owned();
        }
        Ok(Some(recorded))
    }

    /// Where the spec would lie in this folder.
    pub fn spec_file(&self, folder: &Path) -> PathBuf {
        folder.join(Path::new(&self.spec.name).file_name().unwrap_or_default())
    }

    /// What the spec read beyond its own text, as it was at the latest run.
    pub fn outside(folder: &Folder) -> Result<Option<Outside>> {
        read(&folder.root().join(OUTSIDE))
    }

    /// The files that are missing from the folder or differ there, with their new contents.
    pub fn news(&self, folder: &Folder, outside: &Outside) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let depth = folder.root().strip_prefix(&self.folder).ok().map(|below| below.components().count());
        let portable = Recorded { depth, ..self.clone() };
        let mut news = Vec::new();
        for (name, bytes) in [(OUTSIDE, serde_json::to_vec(outside)), (SPEC, serde_json::to_vec_pretty(&portable))] {
            let path = folder.root().join(name);
            let bytes = bytes.map_err(std::io::Error::from).at("write", &path)?;
            if fs::read(&path).ok().as_ref() != Some(&bytes) {
                news.push((path, bytes));
            }
        }
        Ok(news)
    }

    pub fn write(news: &[(PathBuf, Vec<u8>)]) -> Result<()> {
        news.iter().try_for_each(|(path, bytes)| replace(path, bytes, Durability::Synced))
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = if_present(fs::read(path)).at("read", path)?;
    let parsed = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    parsed.map_err(|error| Error::Damaged { path: path.to_owned(), why: format!("{error}; run the spec to renew it") })
}
