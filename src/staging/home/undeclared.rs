//! Finds, in what a failed attempt printed, a file that exists here and was never sent to the mirror.

use std::path::{Path, PathBuf};

use super::{Home, lot};
use crate::staging::paths::{original, tidy};

/// How programs say that they missed a file, in lower case.
const COMPLAINTS: [&str; 11] = [
    "no such",
    "not found",
    "not exist",
    "nonexistent",
    "notfound",
    "nosuchfile",
    "cannot",
    "can't",
    "could not",
    "unable to",
    "failed to",
];

/// `was_sent` tells whether a path, or something below it, is in the mirror.
pub fn advice(home: &Home, prefix: &Path, stderr: &str, was_sent: impl Fn(&Path) -> bool) -> Option<String> {
    let complains = |line: &&str| COMPLAINTS.iter().any(|complaint| line.to_lowercase().contains(complaint));
    // A name with spaces stands between quotes or colons.
    let names = |line| str::split(line, ['\'', '"', ':', '‘', '’']).map(str::trim).chain(lot::words(line));
    stderr.lines().rev().filter(complains).flat_map(names).find_map(|name| {
        let written = Path::new(name.trim_end_matches('.'));
        let in_mirror = original(prefix, written);
        let path: PathBuf = in_mirror.clone().unwrap_or_else(|| tidy(&home.folder.join(written)));
        if path.starts_with(&home.sweep_folder) || home.folder.starts_with(&path) {
            return None;
        }
        let (host, inside) = (&home.resource, path.strip_prefix(&home.folder).ok());
        let shown = inside.unwrap_or(written).display();
        if written.is_absolute() && in_mirror.is_none() {
            return inside.filter(|_| path.exists()).map(|_| {
                format!("a task failed on {host}, which does not see {name}; call it `{shown}`, and list it under `inputs`")
            });
        }
        let missing = |path: &Path| path.exists() && !home.folder.starts_with(path) && !was_sent(path);
        if missing(&path) {
            return Some(format!(
                "a task failed on {host} for want of `{shown}`, which exists here but was not sent; add `inputs: [{shown}]`"
            ));
        }
        let folder = path.parent().filter(|folder| missing(folder))?.strip_prefix(&home.folder).ok()?.display();
        Some(format!(
            "a task failed on {host}, where the folder `{folder}` is missing; make it in the command, with `mkdir -p`"
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_missing_file_is_found_in_the_words_of_many_programs() {
        let place = tempfile::tempdir().unwrap();
        let folder = place.path().to_owned();
        fs::create_dir(folder.join("models")).unwrap();
        ["job.sh", "a b.csv", "in.txt"].iter().for_each(|name| fs::write(folder.join(name), "").unwrap());
        let home = Home {
            resource: "h".into(),
            sweep_folder: folder.join("s.sweep"),
            folder,
            always_mirror: false,
            is_shared: false,
        };
        let advise = |stderr: &str| advice(&home, Path::new("/m"), stderr, |path| path.ends_with("job.sh"));
        let root = home.folder.display();
        for (stderr, expected) in [
            ("cat: in.txt: No such file or directory", "`inputs: [in.txt]`"),
            ("job.sh: 1: cannot open ./in.txt: No such file", "`inputs: [in.txt]`"),
            ("FileNotFoundError: [Errno 2] No such file or directory: 'a b.csv'", "`inputs: [a b.csv]`"),
            (&format!("OSError: /m{root}/in.txt not found."), "`inputs: [in.txt]`"),
            (&format!("cat: {root}/in.txt: No such file or directory"), "call it `in.txt`"),
            ("job.sh: 2: cannot create models/1.pt: Directory nonexistent", "the folder `models`"),
        ] {
            assert!(advise(stderr).is_some_and(|advice| advice.contains(expected)), "{stderr}: {:?}", advise(stderr));
        }
        for stderr in ["cat: typo.txt: No such file or directory", "in.txt is malformed", "/bin/sh: 1: x: not found"] {
            assert_eq!(advise(stderr), None);
        }
    }
}
