//! Finds the imports in Python code, and the paths in its strings.

use compact_str::format_compact;

use super::mentions::{Mention, tokens};
use super::{config, shell};

/// A statement, with its strings taken out.
#[derive(Default)]
struct Statement<'a> {
    code: String,
    strings: Vec<&'a str>,
}

impl<'a> Statement<'a> {
    /// The strings and variables that may name a file which it writes, other than in a folder for results.
    fn written_in_place(&'a self) -> Vec<&'a str> {
        let Statement { code, strings } = self;
        if config::says(code, &["os.replace(", "os.rename(", "shutil.copy", "shutil.move("]) {
            // A string leaves only a space in the code.
            let to = code.split_once(',').map(|(_, to)| to.trim_end().trim_end_matches(')').trim());
            return Vec::from_iter(if to == Some("") { strings.last().copied() } else { to });
        }
        let has_mode = strings.iter().any(|mode| ["w", "wb", "wt", "w+", "a", "r+", "x"].contains(mode));
        let writes = has_mode && code.contains("open(") || config::says(code, &[".write_", "save(", "dump("]);
        // The name after `as` says nothing of the path.
        let code = code.split(" as ").next().unwrap_or(code);
        let is_joined = code.contains('/') || code.contains("join");
        if !writes || is_joined && config::says(code, &["dir", "argv", "args", "out"]) {
            return Vec::new();
        }
        // What stands in a dictionary is written, not written to.
        let (before, after) = (code.split('{').next().unwrap_or(code), code.rsplit('}').next().unwrap_or(code));
        let names = tokens(before).chain(tokens(after)).flat_map(|token| token.split(['.', '/']));
        let opened = code.split_once("open(").and_then(|(_, rest)| rest.split(',').next());
        names.chain(opened).chain(strings.iter().copied()).collect()
    }

    fn note_configuration(&self, rewritten: &[&str], note: &mut dyn FnMut(Mention)) {
        let Statement { code, strings } = self;
        // `PATH = "a.yaml"` may be written later, while `settings = load("a.yaml")` is no path any more.
        let target = code.split_once('=').filter(|_| !config::says(code, &["load", "read", "parse"]));
        let is_rewritten =
            target.is_some_and(|(name, _)| rewritten.contains(&name.split(':').next().unwrap_or(name).trim()));
        for (at, path) in strings.iter().enumerate().filter(|(_, path)| config::has_extension(path)) {
            let option = strings[..at].iter().rfind(|string| string.starts_with("--")).unwrap_or(&"");
            let argument = format!("args.{}", option.trim_start_matches('-').replace('-', "_"));
            if is_rewritten || rewritten.contains(path) || rewritten.contains(&argument.as_str()) {
                note(Mention::Output((*path).into()));
            } else if config::is_read(&format!("{code} {option}"), path) {
                note(Mention::Config((*path).into()));
                // As in `HERE / "conf" / "a.yaml"`.
                note(Mention::Config(strings[..=at].join("/").into()));
            }
        }
    }
}

pub fn scan(text: &str, note: &mut dyn FnMut(Mention)) {
    let statements = statements(text.trim_start_matches('\u{feff}'));
    let changes_path = statements.iter().any(|statement| statement.code.contains("sys.path"));
    let rewritten: Vec<&str> = statements.iter().flat_map(Statement::written_in_place).collect();
    // A string that stands alone is documentation.
    for statement in statements.iter().filter(|statement| statement.code.trim().len() > 1) {
        let Statement { code, strings } = statement;
        imports(code, note);
        if is_message(code) {
            continue;
        }
        // `from package import *` imports the modules that are listed there.
        if code.starts_with("__all__") {
            strings.iter().for_each(|name| note(Mention::Module(format_compact!(".{name}"))));
        }
        let computed = ["import_module(", "__import__(", "run_module("].iter().any(|call| code.contains(call));
        if computed {
            note(Mention::ComputedImport);
        }
        for string in strings {
            note(Mention::Path((*string).into()));
            // Whether a lone name is configuration depends on the code around it.
            shell::scan_words(string, &mut |mention| match mention {
                Mention::Config(_) if !string.contains(' ') => {}
                _ => note(mention),
            });
            if computed {
                computed_import(string, note);
            }
        }
        statement.note_configuration(&rewritten, note);
        if code.contains("config_path") && (code.contains("hydra") || code.contains("initialize")) {
            strings.iter().filter(|path| !path.is_empty()).for_each(|path| note(Mention::Configs((*path).into())));
        }
        if let [path, "w" | "wb" | "wt", ..] = strings[..]
            && code.contains("open(")
            && !config::has_extension(path)
        {
            note(Mention::Output(path.into()));
        }
        if let Some(option) = strings.iter().position(|string| *string == "-m") {
            strings.get(option + 1).into_iter().for_each(|module| note(Mention::Main((*module).into())));
        }
        // As in `os.path.join(here, "lib", "solve.sh")`.
        let joined = strings.join("/");
        if changes_path && (code.contains("sys.path") || code.contains("__file__")) || code.contains("chdir") {
            note(Mention::Folder(joined.trim_start_matches("/../").into()));
            strings.iter().for_each(|string| note(Mention::Folder(string.trim_start_matches('/').into())));
        }
        note(Mention::Path(joined.into()));
    }
}

/// Whether a statement only tells people something, as in `print("now run plot.py")`.
fn is_message(code: &str) -> bool {
    let starts = ["print(", "raise ", "logging.", "logger.", "warnings.warn(", "sys.exit("];
    starts.iter().any(|start| code.trim_start().starts_with(start))
        && code.matches('(').count() == 1
        && !code.replace("file=sys.", "").contains("file=")
}

/// `import a.b as c, d` and `from .a import b, c`, wherever they stand in a line.
pub fn imports(code: &str, note: &mut dyn FnMut(Mention)) {
    let words: Vec<&str> = tokens(code).collect();
    let Some(keyword) = words.iter().position(|word| ["import", "cimport", ".import"].contains(word)) else { return };
    let names = (keyword + 1..words.len()).filter(|&at| words[at] != "as" && words[at - 1] != "as").map(|at| words[at]);
    match words[..keyword].iter().rposition(|word| *word == "from") {
        None => names.for_each(|name| note(Mention::Module(name.into()))),
        Some(from) => {
            let package = if words[keyword] == ".import" { ".".into() } else { words[from + 1..keyword].concat() };
            let dot = if package.ends_with('.') { "" } else { "." };
            names.for_each(|name| note(Mention::Module(format_compact!("{package}{dot}{name}"))));
            note(Mention::Module(package.into()));
        }
    }
}

/// `"models.big"` is that module; `f"models.{name}"` and `"models." + name` may be any in the package.
fn computed_import(string: &str, note: &mut dyn FnMut(Mention)) {
    let fixed = string.split(['{', '%']).next().unwrap_or(string);
    note(Mention::Module(fixed.into()));
    if !fixed.is_empty() && (fixed.len() < string.len() || fixed.ends_with(['.', '_'])) {
        let start = fixed.trim_start_matches('.').replace('.', "/");
        note(Mention::Path(format_compact!("{start}*.py")));
        note(Mention::Path(format_compact!("{start}*/__init__.py")));
    }
}

fn statements(mut text: &str) -> Vec<Statement<'_>> {
    let (mut all, mut current, mut brackets) = (Vec::new(), Statement::default(), 0_usize);
    while let Some(next) = text.chars().next() {
        let mut length = next.len_utf8();
        match next {
            '#' => length = text.find(['\n', '\r']).unwrap_or(text.len()),
            '"' | '\'' => {
                let string;
                (string, length) = string_at(text);
                current.strings.push(string);
                current.code.push(' ');
            }
            '\\' => length = text.len() - text[1..].trim_start_matches(['\r', '\n']).len(),
            // No bracket can be open at an import, so a miscount loses nothing.
            '\n' | '\r' | ';'
                if brackets == 0
                    || ["import ", "from "]
                        .iter()
                        .any(|word| text[1..].trim_start_matches([' ', '\t']).starts_with(word)) =>
            {
                brackets = 0;
                all.push(std::mem::take(&mut current));
            }
            _ => {
                brackets =
                    (brackets + usize::from("([{".contains(next))).saturating_sub(usize::from(")]}".contains(next)));
                current.code.push(next);
            }
        }
        text = &text[length..];
    }
    all.push(current);
    all
}

/// The content of the string that `text` starts with, and its length with the quotes.
fn string_at(text: &str) -> (&str, usize) {
    let quote = if text.starts_with("\"\"\"") || text.starts_with("'''") { &text[..3] } else { &text[..1] };
    let (bytes, mut at) = (text.as_bytes(), quote.len());
    while at < bytes.len() {
        match bytes[at] {
            b'\\' => at += 2,
            b'\n' if quote.len() == 1 => return (&text[1..at], at),
            _ if bytes[at..].starts_with(quote.as_bytes()) => return (&text[quote.len()..at], at + quote.len()),
            _ => at += 1,
        }
    }
    (&text[quote.len()..], text.len())
}
