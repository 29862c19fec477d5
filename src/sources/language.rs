//! Tells source files from data, and knows how each language names other files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Language {
    Shell,
    Python,
    Notebook,
    Other(&'static Syntax),
    /// A compiled program or a configuration file, in which no path is looked for.
    Binary,
}

#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Syntax {
    extensions: &'static str,
    interpreters: &'static str,
    pub comment: &'static str,
    /// A line with one of these words names modules. With none, any word may name one.
    pub importers: &'static [&'static str],
    /// What turns a module's name into a path.
    pub suffixes: &'static [&'static str],
}

const fn syntax(
    extensions: &'static str,
    interpreters: &'static str,
    comment: &'static str,
    importers: &'static [&'static str],
    suffixes: &'static [&'static str],
) -> Syntax {
    Syntax { extensions, interpreters, comment, importers, suffixes }
}

pub static MATLAB: Syntax = syntax("m", "octave", "%", &[], &[".m", ".mexa64"]);
static SYNTAXES: [Syntax; 14] = [
    syntax("r rmd qmd stan", "Rscript", "#", &["use"], &[".R", ".r"]),
    syntax("jl", "julia", "#", &["using", "import"], &[".jl"]),
    syntax("pl pm", "perl", "#", &["use", "require"], &[".pm"]),
    syntax("rb", "ruby", "#", &["require", "require_relative"], &[".rb"]),
    syntax("lua", "lua luajit", "--", &["require"], &[".lua", "/init.lua"]),
    syntax(
        "js mjs cjs jsx ts mts tsx",
        "node deno bun",
        "//",
        &["require", "import", "from"],
        &[".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", "/index.js", "/index.ts"],
    ),
    syntax("c h cc cpp cxx hh hpp hxx cu cuh cl go nf", "", "//", &["include"], &[]),
    syntax("f for f77 f90 f95 f03 f08 inc", "", "!", &["use", "USE"], &[".f90", ".F90"]),
    syntax("rs", "", "//", &["mod"], &[".rs", "/mod.rs"]),
    syntax("java scala kt", "", "//", &[], &[".java", ".scala", ".kt"]),
    syntax("hs", "runghc", "--", &["import"], &[".hs"]),
    syntax("do ado", "", "//", &["do", "run", "include"], &[".do"]),
    syntax("awk sed tcl gp gnuplot php sage", "awk gawk tclsh gnuplot php", "#", &["include"], &[]),
    syntax("sql wl wls sas", "wolframscript", "--", &[], &[]),
];

/// Files that are never opened to see whether they are programs.
const DATA: &str = "csv tsv txt json jsonl yaml yml toml log npy npz h5 nc pt pkl parquet gz zip png jpg wav fa fq bam";

fn listed(list: &str, word: &str) -> bool {
    !word.is_empty()
        && list.as_bytes().split(|&byte| byte == b' ').any(|item| item.eq_ignore_ascii_case(word.as_bytes()))
}

fn extension(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map_or("", |(_, extension)| extension)
}

pub fn is_data(path: &str) -> bool {
    listed(DATA, extension(path))
}

pub fn is_makefile(path: &str) -> bool {
    ["Makefile", "makefile"].iter().any(|name| path.ends_with(name))
}

impl Language {
    pub fn of_name(path: &str) -> Option<Self> {
        match extension(path) {
            "py" | "pyx" | "pxd" | "smk" => Some(Self::Python),
            "sh" | "bash" | "zsh" | "ksh" | "csh" | "fish" | "sbatch" | "slurm" | "mk" => Some(Self::Shell),
            "ipynb" => Some(Self::Notebook),
            "jar" | "class" | "so" | "mexa64" | "wasm" | "pyz" => Some(Self::Binary),
            "" if path.ends_with("Snakefile") => Some(Self::Python),
            "" => is_makefile(path).then_some(Self::Shell),
            other => SYNTAXES.iter().chain([&MATLAB]).find(|syntax| listed(syntax.extensions, other)).map(Self::Other),
        }
    }

    /// The language of the file that a program is given to run.
    pub fn of_interpreter(word: &str) -> Option<Self> {
        match word.rsplit('/').next()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" | "pypy" | "ipython" => Some(Self::Python),
            "bash" | "sh" | "dash" | "zsh" | "ksh" | "source" => Some(Self::Shell),
            name => SYNTAXES.iter().chain([&MATLAB]).find(|syntax| listed(syntax.interpreters, name)).map(Self::Other),
        }
    }

    /// From a file's first bytes. Its mode says too little: on some mounts every file is executable.
    pub fn of_content(path: &Path) -> Option<Self> {
        let mut start = Vec::new();
        File::open(path).ok()?.take(200).read_to_end(&mut start).ok()?;
        if start.starts_with(b"\x7fELF") {
            return Some(Self::Binary);
        }
        let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
        let line = text.lines().next().filter(|line| line.trim_start().starts_with('/'))?;
        Some(line.split_whitespace().find_map(Self::of_interpreter).unwrap_or(Self::Shell))
    }
}
