//! Files under `cache/`: shortcuts that can always be made again, so trouble with them is never an error.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::{Durability, Folder, replace};

impl Folder {
    pub fn cached<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.root().join("cache").join(name)).ok()?).ok()
    }

    pub fn cache(&self, name: &str, value: &impl Serialize) {
        if let Ok(bytes) = serde_json::to_vec(value) {
            let _ = replace(&self.root().join("cache").join(name), &bytes, Durability::Disposable);
        }
    }
}
