//! What earlier attempts of a chain left in their `{{out}}`. It travels in a corner of the checkpoint that the program
//! never sees, and joins the result at the end.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Agent;
use crate::host::folders::link_target;
use crate::protocol::Launch;

/// Within a checkpoint's folder.
pub const CORNER: &str = ".sweepstake-out";

/// For an attempt that has saved: puts its own files and those that it inherited in its checkpoint.
pub fn hand_down(agent: &Agent, launch: &Launch, checkpoint: &Path) -> io::Result<()> {
    let Some(out) = &launch.out else { return Ok(()) };
    let corner = checkpoint.join(CORNER);
    fs::create_dir_all(&corner)?;
    // After a save of its own the program goes on, and would write through a link.
    let has_ended = launch.checkpoint.as_ref().is_some_and(|asked| asked.folder == checkpoint);
    merge(agent, launch, out, &corner, has_ended)?;
    inherited(launch).map_or(Ok(()), |earlier| merge(agent, launch, &earlier, &corner, true))?;
    // Only an empty one goes.
    let _ = fs::remove_dir(corner);
    Ok(())
}

/// For an attempt that has finished its task.
pub fn bring_out(agent: &Agent, launch: &Launch) -> io::Result<()> {
    inherited(launch)
        .zip(launch.out.as_ref())
        .map_or(Ok(()), |(earlier, out)| merge(agent, launch, &earlier, out, true))
}

fn inherited(launch: &Launch) -> Option<PathBuf> {
    Some(launch.checkpoint.as_ref()?.origin.as_ref()?.join(CORNER)).filter(|corner| corner.is_dir())
}

fn merge(agent: &Agent, launch: &Launch, from: &Path, to: &Path, may_link: bool) -> io::Result<()> {
    if from.is_dir() && add(launch, from, Path::new(""), to, may_link)? {
        agent.outbox.complain(
            "several attempts of a task wrote a file of one name in {{out}}, which each finds empty; the result has \
             the earlier ones as NAME.before-ATTEMPT. To have one file, keep it in {{checkpoint}} until the end"
                .into(),
        );
    }
    Ok(())
}

/// Adds the contents of `root/below` to the folder `to`, and says whether any had to take another name.
fn add(launch: &Launch, root: &Path, below: &Path, to: &Path, may_link: bool) -> io::Result<bool> {
    let mut has_renamed = false;
    for entry in fs::read_dir(root.join(below))? {
        let entry = entry?;
        let (kind, from, name) = (entry.file_type()?, entry.path(), below.join(entry.file_name()));
        let mut place = to.join(entry.file_name());
        if launch.templates.iter().any(|(template, _)| root.join(template) == from) {
            continue;
        }
        match place.symlink_metadata() {
            Ok(found) if found.is_dir() && kind.is_dir() => {}
            // Such as `latest`, which is meant to be replaced.
            Ok(_) if kind.is_symlink() => continue,
            Ok(found) if found.is_file() && kind.is_file() && begins_with(&place, &from)? => continue,
            Ok(_) => has_renamed |= place.add_extension(format!("before-{}", launch.attempt)),
            Err(_) => {}
        }
        if kind.is_dir() {
            fs::create_dir_all(&place)?;
            has_renamed |= add(launch, root, &name, &place, may_link)?;
        } else if kind.is_symlink() {
            symlink(link_target(root, &name)?, place)?;
        } else if kind.is_file() && !(may_link && fs::hard_link(&from, &place).is_ok()) {
            fs::copy(from, place)?;
        }
    }
    Ok(has_renamed)
}

fn begins_with(file: &Path, start: &Path) -> io::Result<bool> {
    let (mut file, mut start, mut same) = (File::open(file)?, BufReader::new(File::open(start)?), Vec::new());
    loop {
        let wanted = start.fill_buf()?;
        same.clear();
        (&mut file).take(wanted.len() as u64).read_to_end(&mut same)?;
        if wanted.is_empty() || same != wanted {
            return Ok(wanted.is_empty());
        }
        start.consume(same.len());
    }
}
