//! Gets lots into the host's mirror, sending only the contents that the host lacks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clerk::{News, Post};
use super::lot::{Goods, Lot};
use crate::staging::digest::{self, Hash};
use crate::staging::message::{Bytes, Item, Shape, ToHost, Version};
use crate::staging::paths::{is_plain, link_target, tidy};
use crate::staging::window::Window;

#[derive(Default)]
pub struct Outbound {
    pub window: Window,
    /// What the mirror holds.
    placed: BTreeMap<PathBuf, Version>,
    pub placed_bytes: u64,
    orders: BTreeMap<u64, Order>,
    order_count: u64,
    /// How much of each content has been sent, until the host has stored it.
    progress: FxHashMap<Hash, u64>,
}

#[derive(Default)]
struct Order {
    lot: u64,
    is_prefetch: bool,
    items: Vec<Item>,
    /// The contents that the host may lack, each with a file that has it and its size.
    awaited: FxHashMap<Hash, (PathBuf, u64)>,
    unsent: Vec<Hash>,
    /// Of what the host lacked; `None` until it has said.
    bytes: Option<u64>,
}

impl Outbound {
    pub fn want(&mut self, lot: Lot, is_prefetch: bool, folder: &Path, post: &Post) {
        if let Some(order) = self.orders.values_mut().find(|order| order.lot == lot.key) {
            order.is_prefetch &= is_prefetch;
            return;
        }
        let mut order = Order { lot: lot.key, is_prefetch, ..Order::default() };
        match self.list(&lot.goods, folder, &mut order) {
            Err(why) => post.tell(News::Failed { lot: lot.key, why }),
            Ok(()) if order.items.is_empty() => post.tell(News::Ready { lot: lot.key, copy: None }),
            Ok(()) => {
                self.order_count += 1;
                post.send(ToHost::Place { order: self.order_count, items: order.items.clone() });
                self.orders.insert(self.order_count, order);
            }
        }
    }

    fn list(&self, goods: &Goods, folder: &Path, order: &mut Order) -> Result<(), String> {
        match goods {
            Goods::Files(set) => set.files.iter().try_for_each(|(name, hash)| {
                let source = folder.join(name);
                let is_placed = self.placed.get(&tidy(&source)).is_some_and(|version| version.hash == *hash);
                if is_placed {
                    return Ok(());
                }
                let version = version_of(&source, *hash).map_err(unreadable(&source))?;
                match name.starts_with('/') {
                    true => order.items.push(Item { path: source.into(), shape: Shape::Own(version) }),
                    false => order.add_file(&source, version),
                }
                Ok(())
            }),
            Goods::Upstream(roots) => {
                roots.iter().try_for_each(|root| self.list_tree(root, order).map_err(unreadable(root)))
            }
            Goods::Folder(name) => {
                let named = Path::new(name.strip_prefix("./").unwrap_or(name));
                let deepest = named.ancestors().find(|path| is_plain(path) && folder.join(path).is_dir());
                let path = deepest.filter(|path| !path.as_os_str().is_empty()).map(|path| folder.join(path).into());
                order.items.extend(path.map(|path| Item { path, shape: Shape::Folder }));
                Ok(())
            }
            Goods::Copy(..) => Ok(()),
        }
    }

    fn list_tree(&self, root: &Path, order: &mut Order) -> io::Result<()> {
        for entry in walkdir::WalkDir::new(root) {
            let entry = entry?;
            let path = entry.path();
            let target = path.strip_prefix(root).ok().filter(|_| entry.path_is_symlink());
            let target = target.map(|inside| link_target(root, inside)).transpose()?;
            if entry.file_type().is_dir() {
                order.items.push(Item { path: path.into(), shape: Shape::Folder });
            } else if let Some(target) = target.filter(|target| target.is_relative() || !path.is_file()) {
                order.items.push(Item { path: path.into(), shape: Shape::Link(target.into()) });
            } else if path.is_file() && !self.placed.contains_key(path) {
                order.add_file(path, version_of(path, digest::of_start(path, u64::MAX)?)?);
            }
        }
        Ok(())
    }

    /// Drops what only this lot needed.
    pub fn unwant(&mut self, lot: u64, post: &Post) {
        let Some((_, order)) = self.orders.extract_if(.., |_, order| order.lot == lot).next() else { return };
        let is_wanted = |hash: &Hash| self.orders.values().any(|other| other.awaited.contains_key(hash));
        let unwanted: Vec<Hash> = order.awaited.into_keys().filter(|hash| !is_wanted(hash)).collect();
        unwanted.iter().for_each(|hash| _ = self.progress.remove(hash));
        post.send(ToHost::Abandon(unwanted));
    }

    fn fail(&mut self, lot: u64, why: String, post: &Post) {
        self.unwant(lot, post);
        post.tell(News::Failed { lot, why });
    }

    pub fn lacking(&mut self, number: u64, contents: Result<Vec<(Hash, u64)>, String>, post: &Post) {
        let Some(order) = self.orders.get_mut(&number) else { return };
        let lot = order.lot;
        let offsets: FxHashMap<Hash, u64> = match contents {
            Ok(contents) => contents.into_iter().collect(),
            Err(why) => return self.fail(lot, why, post),
        };
        order.awaited.retain(|hash, _| offsets.contains_key(hash));
        order.unsent = order.awaited.keys().copied().collect();
        order.bytes = Some(order.awaited.values().map(|(_, size)| size).sum());
        order.unsent.iter().for_each(|hash| _ = self.progress.entry(*hash).or_insert(offsets[hash]));
        self.close_orders(post);
    }

    pub fn stored(&mut self, hash: Hash, outcome: Result<(), String>, post: &Post) {
        self.progress.remove(&hash);
        let mut failed = Vec::new();
        for order in self.orders.values_mut().filter(|order| order.bytes.is_some()) {
            if let (Some((source, _)), Err(why)) = (order.awaited.remove(&hash), &outcome) {
                failed.push((order.lot, format!("cannot send {}: {why}", source.display())));
            }
        }
        failed.into_iter().for_each(|(lot, why)| self.fail(lot, why, post));
        self.close_orders(post);
    }

    fn close_orders(&mut self, post: &Post) {
        for (_, order) in self.orders.extract_if(.., |_, order| order.bytes.is_some() && order.awaited.is_empty()) {
            let mut has_replaced = false;
            for item in order.items {
                if let Shape::File(version) = item.shape {
                    let old = self.placed.insert(item.path.into(), version);
                    self.placed_bytes = self.placed_bytes + version.size - old.map_or(0, |old| old.size);
                    has_replaced |= old.is_some_and(|old| old.hash != version.hash);
                }
            }
            if has_replaced {
                post.tell(News::Doubt);
            }
            post.tell(News::Ready { lot: order.lot, copy: None });
        }
    }

    /// Launches go before prefetches, and among them the one that needs least.
    pub fn pump(&mut self, post: &Post) {
        while let Some(room) = self.window.room() {
            let sending = self.orders.values_mut().filter(|order| !order.unsent.is_empty());
            let Some(order) = sending.min_by_key(|order| (order.is_prefetch, order.bytes)) else {
                return self.window.rest(Instant::now());
            };
            let hash = order.unsent[order.unsent.len() - 1];
            let due = order.awaited.get(&hash).zip(self.progress.get_mut(&hash));
            let Some(((source, size), sent)) = due.filter(|((_, size), sent)| **sent < (*size).max(1)) else {
                order.unsent.pop();
                continue;
            };
            let (offset, mut bytes) = (*sent, vec![0; room.min(size - *sent) as usize]);
            if let Err(error) = File::open(source).and_then(|file| file.read_exact_at(&mut bytes, offset)) {
                let (lot, why) = (order.lot, unreadable(source)(error));
                self.fail(lot, why, post);
                continue;
            }
            // An empty file is one empty chunk.
            *sent += bytes.len().max(1) as u64;
            self.window.send(bytes.len() as u64, Instant::now());
            post.send(ToHost::Chunk { hash, offset, bytes: Bytes(bytes) });
        }
    }

    /// Whether the mirror was given this file, or one in this folder.
    pub fn was_sent(&self, path: &Path) -> bool {
        self.placed.range(path.to_owned()..).next().is_some_and(|(next, _)| next.starts_with(path))
    }

    pub fn forget(&mut self, path: &Path) {
        self.placed_bytes -= self.placed.remove(path).map_or(0, |version| version.size);
    }

    /// Takes out of the mirror all that these lots do not need.
    pub fn keep_only(&mut self, lots: &[Lot], folder: &Path, post: &Post) {
        let mut needed = FxHashSet::default();
        for lot in lots {
            match &lot.goods {
                Goods::Files(set) => needed.extend(set.files.iter().map(|(name, _)| tidy(&folder.join(name)))),
                Goods::Upstream(roots) => needed.extend(roots.iter().cloned()),
                Goods::Folder(_) | Goods::Copy(..) => {}
            }
        }
        let spare = self.placed.keys().filter(|path| !path.ancestors().any(|above| needed.contains(above)));
        let spare: Vec<_> = spare.map(|path| path.clone().into_os_string()).collect();
        spare.iter().for_each(|path| self.forget(Path::new(path)));
        post.send(ToHost::Remove(spare));
    }
}

impl Order {
    fn add_file(&mut self, source: &Path, version: Version) {
        self.items.push(Item { path: tidy(source).into(), shape: Shape::File(version) });
        self.awaited.insert(version.hash, (source.to_owned(), version.size));
    }
}

fn version_of(path: &Path, hash: Hash) -> io::Result<Version> {
    let found = fs::metadata(path)?;
    // Times before 1970 cannot be serialized.
    let modified = found.modified()?.max(std::time::UNIX_EPOCH);
    Ok(Version { hash, size: found.len(), mode: found.mode() & 0o777 | 0o400, modified })
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot read {}: {error}", path.display())
}
