//! What README.md and docs/ show is true.
//!
//! A block of code that opens with a comment such as `# walk.py` is that file. A block marked `yaml` is a spec or a part
//! of one; other YAML is marked `yaml other`.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

use crate::project::*;

struct Block {
    language: String,
    text: String,
}

impl Block {
    fn file_name(&self) -> Option<&str> {
        self.text.lines().next()?.strip_prefix("# ").filter(|name| name.contains('.') && !name.contains(' '))
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = glob::glob(&format!("{}/docs/*.md", root().display())).unwrap();
    docs.map(Result::unwrap).chain([root().join("README.md")])
}

fn blocks(page: &Path) -> Vec<Block> {
    let block = |found: regex::Captures| Block { language: found[1].into(), text: found[2].into() };
    Regex::new(r"(?ms)^```([^\n]*)\n(.*?)^```$").unwrap().captures_iter(&read(page)).map(block).collect()
}

#[test]
fn every_spec_loads_and_runs_unless_it_needs_what_is_not_here() {
    let elsewhere = Regex::new(r"\b(ssh|via|slurm|gpus|inputs|setup|on_finish):").unwrap();
    let scripts = Regex::new(r"[\w/]+\.(py|sh|jl|R)\b|\./\w+").unwrap();
    let (mut loaded, mut ran) = (0, 0);
    for page in pages() {
        let blocks = blocks(&page);
        for spec in blocks.iter().filter(|block| block.language == "yaml") {
            let is_whole = spec.text.lines().any(|line| line.starts_with("run:") || line.starts_with("steps:"));
            let project = Project::new(&format!("{}{}", spec.text, if is_whole { "" } else { "run: 'true'" }));
            blocks
                .iter()
                .for_each(|block| block.file_name().into_iter().for_each(|name| project.write(name, &block.text)));
            println!("{}:\n{}", page.display(), spec.text);
            assert_ne!(project.call(&["plan", "s.yaml", "--list"]), "");
            loaded += 1;
            let has_scripts = scripts.find_iter(&spec.text).all(|name| project.folder.join(name.as_str()).exists());
            if has_scripts && !elsewhere.is_match(&spec.text) {
                project.run(0, &[]);
                ran += 1;
            }
        }
    }
    assert!(loaded >= 10 && ran >= 3, "{loaded} loaded, {ran} ran");
}

#[test]
fn the_tutorial_can_be_followed_to_its_report() {
    let project = Project::new("");
    let programs = Path::new(env!("CARGO_BIN_EXE_sweepstake")).parent().unwrap();
    let (mut said, path) = (String::new(), format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    for block in blocks(&root().join("docs/tutorial.md")) {
        if let Some(name) = block.file_name() {
            project.write(name, &block.text);
        } else if block.language == "sh" {
            let mut shell = Command::new("bash");
            shell.envs(project.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
            let output =
                shell.args(["-ec", &block.text]).env("PATH", &path).current_dir(&project.folder).output().unwrap();
            said += &String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{}{said}", block.text);
        }
    }
    assert_mentions(&said, &["12 tasks to run", "8 tasks to run", "20 of 20 done"]);
    assert_mentions(&read(project.folder.join("walk.html")), &["distance"]);
}

/// As GitHub makes them of a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    let anchor = |heading: &str| heading.to_lowercase().replace(is_dropped, "").trim_start().replace(' ', "-");
    read(page).lines().filter(|line| line.starts_with("##")).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_to_its_heading() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([^)]*))?\)").unwrap();
    for page in pages() {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().to_owned());
            assert!(target.exists() && found.get(2).is_none_or(has_heading), "{}: {}", page.display(), &found[0]);
        }
    }
}
