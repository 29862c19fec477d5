//! A disk that fills up or turns read-only. Each test runs again by itself, in a mount namespace of its own.

use std::fs;
use std::io::Write;
use std::process::Command;

use crate::pipeline;
use crate::project::*;
use crate::rig::*;

/// A small file system that is the project's sweep folder.
struct Disk<'a>(&'a Project);

impl<'a> Disk<'a> {
    /// `None` outside the namespace, once the test has passed inside.
    fn mount(project: &'a Project) -> Option<Disk<'a>> {
        if std::env::var_os("PRIVATE_MOUNTS").is_none() {
            let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
            let mut again = Command::new("unshare");
            again.args(["--mount", text(&program), "--ignored", "--exact", thread.name().unwrap()]);
            let output = again.env("PRIVATE_MOUNTS", "1").output().unwrap();
            assert_mentions(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), &["ok. 1 passed"]);
            return None;
        }
        fs::create_dir(project.outside("disk")).unwrap();
        tool(&["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", text(&project.outside("disk"))]);
        fs::create_dir(project.outside("disk/sweep")).unwrap();
        std::os::unix::fs::symlink(project.outside("disk/sweep"), project.folder.join("s.sweep")).unwrap();
        Some(Disk(project))
    }

    fn fill(&self) {
        let mut ballast = fs::File::options().create(true).append(true).open(self.0.outside("disk/ballast")).unwrap();
        while ballast.write_all(&[1; 4096]).is_ok() {}
    }

    fn free(&self) {
        fs::remove_file(self.0.outside("disk/ballast")).unwrap();
    }

    fn remount(&self, options: &str) {
        tool(&["mount", "-o", &format!("remount,{options}"), text(&self.0.outside("disk"))]);
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.0.outside("disk")).status();
    }
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_at_any_moment_stops_the_run_and_fails_no_task() {
    let mut random = random();
    for _ in 0..rounds().div_ceil(4) {
        let project = pipeline::calm();
        let Some(disk) = Disk::mount(&project) else { return };
        let run = project.under_way(&[], random.usize(1..8));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..20_000)));
        disk.fill();
        if run.status() != Some(0) {
            assert_mentions(&project.said(), &["error: ", "No space left on device", "resume"]);
            assert!(!project.said().contains("failed:"), "{}", project.said());
            disk.fill();
            assert_mentions(&project.run(2, &[]), &["No space left on device"]);
        }
        let accepted = pipeline::accepted(&project);
        disk.free();
        project.run(0, &[]);
        pipeline::assert_kept(&accepted, &pipeline::assert_complete(&project));
        pipeline::assert_won_once(&project);
    }
}

#[test]
#[ignore = "needs root"]
fn a_program_that_overlooks_a_full_disk_gives_no_result() {
    let project = Project::new("run: head -c 3000000 /dev/zero > {{out}}/file || true");
    let Some(disk) = Disk::mount(&project) else { return };
    assert_mentions(&project.run(1, &[]), &["No space left on device"]);
    assert_eq!(project.outcomes(), ["interrupted"]);
    disk.remount("size=16m");
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "file")[0].len(), 3_000_000);
}

#[test]
#[ignore = "needs root"]
fn a_read_only_sweep_can_be_read_and_is_resumed_later() {
    let project = Project::new("parameters: {n: 1..2}\nrun: test {{n}} = 1 -o -e go; echo {{n}} | tee {{out}}/n");
    let Some(disk) = Disk::mount(&project) else { return };
    project.run(1, &[]);
    project.write("go", "");
    disk.remount("ro");
    assert_mentions(&project.run(2, &[]), &["Read-only file system", "disk/sweep"]);
    for reader in ["status", "stats", "export", "logs", "explain", "describe", "plan"] {
        project.call(&[reader, "s.yaml"]);
    }
    disk.remount("rw");
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "n"), ["1\n", "2\n"]);
    disk.remount("ro");
    assert_mentions(&project.run(0, &[]), &["nothing to do"]);
}

#[test]
#[ignore = "needs root"]
fn a_folder_that_turns_read_only_stops_the_run_and_fails_no_task() {
    let project = Project::new(&WAITING.replace("1..2", "1..30"));
    let Some(_disk) = Disk::mount(&project) else { return };
    let (run, sweep) = (project.under_way(&[], 2), project.outside("disk/sweep"));
    tool(&["mount", "--bind", "-o", "ro", text(&sweep), text(&sweep)]);
    project.write("go", "");
    assert_eq!(run.status(), Some(1));
    assert_mentions(&project.said(), &["error: ", "Read-only file system", "resume"]);
    assert!(!project.outcomes().contains(&"failed".into()));
    tool(&["umount", text(&sweep)]);
    project.run(0, &[]);
}
