//! An attempt's `out` folder: made with its templates before, and checked for its outputs after.

use std::fs;
use std::path::{Component, Path};

use crate::protocol::Launch;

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
        made.and_then(|()| fs::write(&path, content))
            .map_err(|error| format!("cannot write the template `{name}`: {error}"))?;
    }
    Ok(())
}

/// The first of its outputs that is not there.
pub fn missing_output(launch: &Launch) -> Option<String> {
    let exists = |name: &String| launch.out.as_ref().is_some_and(|out| out.join(name).exists());
    launch.outputs.iter().find(|name| !exists(name)).cloned()
}
