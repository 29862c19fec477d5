//! An attempt's `out` folder: made with its templates before, and checked for its outputs after.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use crate::protocol::Launch;
use crate::sources::pattern;

/// The error says why the attempt cannot start.
pub fn prepare(launch: &Launch) -> Result<(), String> {
    let Some(out) = &launch.out else { return Ok(()) };
    fs::create_dir(out).map_err(|error| format!("cannot create {}: {error}", out.display()))?;
    for (name, content) in &launch.templates {
        // A name may come from a parameter's value.
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(format!("the template `{name}` would lie outside its out folder"));
        }
        let path = out.join(name);
        let made = path.parent().filter(|parent| parent != out).map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| {
            if content.starts_with("#!") { write_program(&path, content) } else { fs::write(&path, content) }
        })
        .map_err(|error| format!("cannot write the template `{name}`: {error}"))?;
    }
    Ok(())
}

/// A process that another thread is starting holds the file open for a moment, and until then it cannot be run
/// ("Text file busy"). The lock lasts as long as any such copy, so taking it again waits for them.
fn write_program(path: &Path, content: &str) -> io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o777).open(path)?;
    file.write_all(content.as_bytes())?;
    if file.try_lock().is_ok() {
        drop(file);
        File::open(path)?.lock_shared()?;
    }
    Ok(())
}

/// The first of its outputs that is not there.
pub fn missing_output(launch: &Launch) -> Option<String> {
    launch.outputs.iter().find(|name| !launch.out.as_ref().is_some_and(|out| pattern::is_in(out, name))).cloned()
}
