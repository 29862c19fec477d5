//! Puts the files that the engine asks for into the mirror: from the cache, or as they arrive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Post;
use super::cache::Cache;
use super::mirror::Mirror;
use crate::staging::digest::{self, Hash, Hashing};
use crate::staging::message::{Item, Shape, ToEngine, Version};

#[derive(Default)]
pub struct Intake {
    /// The places that wait for each content.
    awaited: FxHashMap<Hash, FxHashMap<PathBuf, Version>>,
    /// These outlive a link, so that a transfer goes on where it was cut.
    arriving: FxHashMap<Hash, Arriving>,
    unconfirmed: u64,
}

/// Written to the cache and to the mirror side by side, so that nothing is left to do after the last byte.
struct Arriving {
    for_mirror: (Draft, Hashing<File>),
    /// `None` for a file that the cache has no room for.
    for_cache: Option<(Draft, File)>,
}

struct Draft(PathBuf);

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Intake {
    pub fn restart(&mut self) {
        self.awaited.clear();
        self.unconfirmed = 0;
    }

    /// Gives the contents that are lacking, each with how much of it has arrived.
    pub fn place(
        &mut self,
        items: Vec<Item>,
        mirror: &mut Mirror,
        cache: &mut Cache,
        send: Post,
    ) -> Result<Vec<(Hash, u64)>, String> {
        let unlike = |item: &&Item| matches!(item.shape, Shape::Own(version) if !is_at(Path::new(&item.path), version));
        items.iter().find(unlike).into_iter().for_each(|item| send(ToEngine::Unlike(item.path.clone())));
        let mut lacking = FxHashMap::default();
        for Item { path, shape } in items {
            let path = Path::new(&path);
            let placed = match shape {
                Shape::Own(_) => Ok(()),
                Shape::Folder => mirror.make_folder(path),
                Shape::Link(target) => mirror.make_link(path, Path::new(&target)),
                Shape::File(version) => self.place_file(path, version, mirror, cache).map(|arrived| {
                    lacking.extend(arrived.map(|offset| (version.hash, offset)));
                }),
            };
            placed.map_err(|error| format!("cannot put {} into the mirror: {error}", path.display()))?;
        }
        Ok(lacking.into_iter().collect())
    }

    fn place_file(
        &mut self,
        path: &Path,
        version: Version,
        mirror: &mut Mirror,
        cache: &mut Cache,
    ) -> io::Result<Option<u64>> {
        if mirror.has(path, version) {
            return Ok(None);
        }
        if !self.awaited.contains_key(&version.hash) {
            let draft = Draft(mirror.draft());
            if cache.copy_out(version.hash, &draft.0)? {
                return mirror.install(&draft.0, path, version).map(|()| None);
            }
        }
        self.awaited.entry(version.hash).or_default().insert(path.to_owned(), version);
        Ok(Some(self.arriving.get(&version.hash).map_or(0, |arriving| arriving.for_mirror.1.count())))
    }

    pub fn take(&mut self, hash: Hash, offset: u64, bytes: &[u8], mirror: &mut Mirror, cache: &mut Cache, send: Post) {
        self.unconfirmed += bytes.len() as u64;
        if let Some(outcome) = self.append(hash, offset, bytes, mirror, cache).transpose() {
            self.abandon(&[hash]);
            cache.announce(send);
            send(ToEngine::Stored { hash, outcome: outcome.map_err(|error| error.to_string()) });
        }
    }

    /// Gives `Some` once the content is whole and in place.
    fn append(
        &mut self,
        hash: Hash,
        offset: u64,
        bytes: &[u8],
        mirror: &mut Mirror,
        cache: &mut Cache,
    ) -> io::Result<Option<()>> {
        let Some(places) = self.awaited.get(&hash) else { return Ok(None) };
        let Some((last_path, &version)) = places.iter().next() else { return Ok(None) };
        if offset == 0 {
            let create = |path: PathBuf| File::create(&path).map(|file| (Draft(path), file));
            let (draft, file) = create(mirror.draft())?;
            let for_cache = (version.size <= cache.bound()).then(|| create(cache.draft()).ok()).flatten();
            self.arriving.insert(hash, Arriving { for_mirror: (draft, Hashing::new(file)), for_cache });
        }
        // A chunk that was left over from a broken link may follow a gap.
        let follows = |arriving: &&mut Arriving| arriving.for_mirror.1.count() == offset;
        let Some(Arriving { for_mirror: (draft, file), for_cache }) = self.arriving.get_mut(&hash).filter(follows)
        else {
            return Ok(None);
        };
        file.write_all(bytes)?;
        for_cache.take_if(|(_, file)| file.write_all(bytes).is_err());
        if file.count() < version.size {
            return Ok(None);
        }
        if file.hash() != hash {
            return Err(io::Error::other("it was edited after the task was prepared, or was damaged on the way"));
        }
        // A program that is open for writing cannot be run.
        let (draft, for_cache) = (Draft(mem::take(&mut draft.0)), for_cache.take());
        self.arriving.remove(&hash);
        if let Some((draft, _)) = for_cache {
            cache.adopt(&draft.0, hash, version.size);
        }
        for (path, &version) in places.iter().skip(1) {
            let twin = Draft(mirror.draft());
            fs::copy(&draft.0, &twin.0)?;
            mirror.install(&twin.0, path, version)?;
        }
        mirror.install(&draft.0, last_path, version).map(Some)
    }

    pub fn abandon(&mut self, hashes: &[Hash]) {
        for hash in hashes {
            self.awaited.remove(hash);
            self.arriving.remove(hash);
        }
    }

    pub fn confirm(&mut self, send: Post) {
        if self.unconfirmed > 0 {
            send(ToEngine::Got(mem::take(&mut self.unconfirmed)));
        }
    }
}

/// The same size and time mean that it is the very file, on a disk that both machines mount.
fn is_at(path: &Path, version: Version) -> bool {
    fs::metadata(path).is_ok_and(|found| {
        found.len() == version.size
            && (found.modified().ok() == Some(version.modified)
                || digest::of_start(path, version.size).ok() == Some(version.hash))
    })
}
