//! Finds the files that shell code names. It runs for every task, so it makes one pass and follows no nesting.

use compact_str::{CompactString, format_compact};

use super::language::{Language, MATLAB};
use super::mentions::{self, Mention};
use super::{config, python};

pub fn scan(text: &str, note: &mut dyn FnMut(Mention)) {
    for line in text.lines() {
        let line = without_comment(line);
        scan_words(line, note);
        if line.contains(['"', '\'', '\\']) {
            spaced_paths(line, note);
        }
        // Code for another language may stand in `-c '...'` or in a here-document.
        if line.contains("import") {
            line.split([';', '"', '\'']).for_each(|statement| python::imports(statement, note));
        }
    }
    if text.contains("matlab") || text.contains("octave") {
        mentions::scan(text, &MATLAB, note);
    }
}

/// The configuration in `FILE=a.cfg`, where the text's mentions have `> $FILE`.
pub fn written_through_variables(text: &str, mentions: &[Mention]) -> Vec<Mention> {
    let written = |line: &str| {
        let (name, value) = without_comment(line).split_once('=')?;
        let (name, path) = (name.split_whitespace().last()?, without_variables(value.trim().trim_matches(['"', '\''])));
        let is_written = |word| mentions.contains(&Mention::Output(word));
        (config::has_extension(path)
            && [format_compact!("${name}"), format_compact!("${{{name}}}")].into_iter().any(is_written))
        .then(|| Mention::Output(path.into()))
    };
    text.lines().filter_map(written).collect()
}

pub fn without_comment(line: &str) -> &str {
    if !line.contains('#') {
        return line;
    }
    let (mut quote, mut before) = (None, ' ');
    for (at, c) in line.char_indices() {
        match c {
            '#' if quote.is_none() && before.is_whitespace() => return &line[..at],
            '"' | '\'' if before != '\\' && quote.is_none_or(|open| open == c) => quote = quote.xor(Some(c)),
            _ => {}
        }
        before = c;
    }
    line
}

/// Words as the shell joins them, for `"my script.py"` and `./'a b'/run.sh`.
fn spaced_paths(line: &str, note: &mut dyn FnMut(Mention)) {
    let (mut word, mut previous, mut quote) = (CompactString::default(), CompactString::default(), None);
    let mut characters = line.chars().chain([' ']);
    while let Some(c) = characters.next() {
        match c {
            '\\' if quote != Some('\'') => word.extend(characters.next()),
            '"' | '\'' if quote.is_none_or(|open| open == c) => quote = quote.xor(Some(c)),
            ' ' | '\t' | ';' | '&' | '|' | '(' | ')' if quote.is_none() => {
                let path = CompactString::from(without_variables(&word));
                note(if previous == "cd" { Mention::Folder(path) } else { Mention::Path(path) });
                previous = std::mem::take(&mut word);
            }
            _ => word.push(c),
        }
    }
}

/// What follows the last variable that stands for a folder, as in `$HERE/lib.sh`.
fn without_variables(word: &str) -> &str {
    word.rfind(['$', '}']).and_then(|at| word[at..].split_once('/')).map_or(word, |(_, rest)| rest)
}

pub fn scan_words(line: &str, note: &mut dyn FnMut(Mention)) {
    const SEPARATORS: &[u8] = b" \t\r\n\"'`;&|()<>=:,\\";
    let (mut previous, mut start, mut redirected, mut command) = ("", 0, false, Command::default());
    for (at, byte) in line.bytes().chain([b';']).enumerate() {
        if byte.is_ascii_alphanumeric() || !SEPARATORS.contains(&byte) {
            continue;
        }
        let word = &line[start..at];
        if !word.is_empty() {
            // As in `$(dirname "$0")/lib.sh`.
            let continues = line[..start].trim_end_matches('"').ends_with([')', '`'])
                || previous.starts_with('$') && line[..start].ends_with('"');
            let path = without_variables(if continues { word.trim_start_matches('/') } else { word });
            if std::mem::take(&mut redirected) {
                note(Mention::Output(path.into()));
            } else if !(byte == b'>' && word.len() == 1) {
                classify(previous, path, note);
                command.add(path, note);
            }
            // Each folder of `PATH=a:b` follows the variable's name, and the script of `python -u a` its interpreter.
            let is_switch = matches!(word.as_bytes(), [b'-', letter] if !b"cmosCI".contains(letter));
            if !(byte == b':' && previous.ends_with("PATH")
                || is_switch && Language::of_interpreter(previous).is_some())
            {
                previous = word;
            }
        }
        redirected |= byte == b'>' && !line[..at].ends_with(['-', '=']);
        if matches!(byte, b';' | b'&' | b'|') {
            std::mem::take(&mut command).finish(note);
            (previous, redirected) = ("", false);
        }
        start = at + 1;
    }
}

/// Tells what a simple command writes without saying so with `>` or `-o`.
#[derive(Default)]
struct Command<'a> {
    program: &'a str,
    last: &'a str,
    has_notebook: bool,
    is_in_place: bool,
}

impl<'a> Command<'a> {
    fn add(&mut self, word: &'a str, note: &mut dyn FnMut(Mention)) {
        // A second notebook is where papermill writes.
        if word.ends_with(".ipynb") && std::mem::replace(&mut self.has_notebook, true) {
            note(Mention::Output(word.into()));
        }
        if self.program.is_empty() {
            self.program = word;
        }
        self.is_in_place |= word.starts_with("-i");
        self.last = word;
    }

    fn finish(self, note: &mut dyn FnMut(Mention)) {
        match self.program {
            "cp" | "mv" | "ln" => note(Mention::Output(self.last.into())),
            "sed" | "yq" if self.is_in_place => note(Mention::Output(self.last.into())),
            "cc" | "c++" | "gcc" | "g++" | "clang" | "clang++" | "gfortran" | "nvcc" => {
                note(Mention::Output("a.out".into()));
            }
            _ => {}
        }
    }
}

fn classify(previous: &str, word: &str, note: &mut dyn FnMut(Mention)) {
    match previous {
        "-o" | "--output" | "--out" | "tee" => return note(Mention::Output(word.into())),
        "cd" | "pushd" | "-C" | "-I" | "--chdir" | "PERL5LIB" => note(Mention::Folder(word.into())),
        "-m" => note(Mention::Main(word.into())),
        "--config-path" | "--config-dir" | "-cp" | "-cd" => note(Mention::Configs(word.into())),
        _ if previous.ends_with("PATH") => note(Mention::Folder(word.into())),
        _ if config::names_module(previous, word) => note(Mention::Module(word.into())),
        _ => {}
    }
    if config::is_given(previous, word) {
        note(Mention::Config(word.into()));
    }
    match word {
        "make" => ["Makefile", "makefile"].into_iter().for_each(|name| note(Mention::Path(name.into()))),
        "snakemake" => {
            ["Snakefile", "workflow/Snakefile"].into_iter().for_each(|name| note(Mention::Path(name.into())))
        }
        "cargo" => ["src/main.rs", "src/lib.rs"].into_iter().for_each(|name| note(Mention::Path(name.into()))),
        _ if previous == "java" => note(Mention::Path(format_compact!("{word}.class"))),
        _ if word.starts_with("-m") && Language::of_interpreter(previous) == Some(Language::Python) => {
            note(Mention::Main(word[2..].into()));
        }
        _ if word.starts_with("-I") => note(Mention::Folder(word[2..].into())),
        _ if word.starts_with('-') => {}
        _ if previous.is_empty() => note(Mention::Path(word.into())),
        _ => {
            let language = if previous == "." { Some(Language::Shell) } else { Language::of_interpreter(previous) };
            // `. data.csv` is more likely the end of `cp -r . data.csv` than a script.
            let language = language.filter(|_| previous != "." || !super::language::is_data(word));
            note(
                language.map_or_else(|| Mention::Path(word.into()), |language| Mention::Script(word.into(), language)),
            );
        }
    }
    // A makefile often names only the objects, and leaves their sources to a rule.
    if let Some(stem) = word.strip_suffix(".o") {
        for extension in ["c", "cc", "cpp", "cxx", "cu", "f", "F", "f90", "F90"] {
            note(Mention::Path(format_compact!("{stem}.{extension}")));
        }
    }
    // `steps/$name.sh` may be any of them.
    if let Some((start, variable)) = word.split_once('$')
        && let Some(dot) = variable.rfind('.')
    {
        note(Mention::Path(format_compact!("{start}*{}", &variable[dot..])));
    }
}
