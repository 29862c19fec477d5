//! The commands that read their arguments a second time: as code, as arithmetic or as the name of a variable.

use super::scan::{Findings, HOLE, Scanner};
use super::site::{Limit, Unquoted};
use super::words::{Word, is_name_byte};

pub const KEYWORDS: [&str; 17] = [
    "if", "then", "elif", "else", "fi", "case", "esac", "for", "select", "while", "until", "do", "done", "in",
    "function", "time", "coproc",
];
/// Each shell within a shell can multiply the length of a value, so it uses up this much of the allowed nesting.
const LEVELS_PER_SHELL: usize = 12;
const AS_NAME: Limit = Limit::Plain("as the name of a variable");

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

pub fn is_shell(word: &str) -> bool {
    ["bash", "sh", "dash", "ash", "ksh", "mksh", "zsh", "$SHELL", "$BASH"].contains(&program(word))
}

/// Which word is the code of a `bash -c`, wherever in the command that stands (after `srun` or `xargs`, say).
pub fn script_argument(words: &[impl AsRef<str>]) -> Option<usize> {
    let runs_code = |word: &str| is_shell(word) || ["su", "flock"].contains(&program(word));
    let shell = words.iter().position(|word| runs_code(word.as_ref()))?;
    let (mut has_code, mut skip) = (false, false);
    for (index, word) in words.iter().map(AsRef::as_ref).enumerate().skip(shell + 1) {
        if word.starts_with("--") {
            has_code |= word == "--command";
        } else if word.starts_with(['-', '+']) {
            (has_code, skip) = (has_code || word.contains('c'), word.contains(['o', 'O']));
        } else if !std::mem::take(&mut skip) && (has_code || is_shell(words[shell].as_ref())) {
            return has_code.then_some(index);
        }
    }
    None
}

/// Which word starts the remote command of an `ssh`.
fn remote_command(words: &[impl AsRef<str>]) -> Option<usize> {
    let mut index = words.iter().position(|word| program(word.as_ref()) == "ssh")? + 1;
    if index > 1 && !["exec", "command", "timeout", "nohup", "env", "sudo", "sshpass"].contains(&words[0].as_ref()) {
        return None;
    }
    let mut seen_host = false;
    while let Some(word) = words.get(index).map(AsRef::as_ref) {
        if word.starts_with('-') {
            index += usize::from(word.find(|c| "BbcDEeFIiJLlmOoPpQRSWw".contains(c)) == Some(word.len() - 1));
        } else if std::mem::replace(&mut seen_host, true) {
            break;
        }
        index += 1;
    }
    Some(index.min(words.len()))
}

/// What a command can safely be given on its standard input.
pub fn input_limit(command: &[Word]) -> Limit {
    let words: Vec<_> = command.iter().skip_while(|word| word.is_assignment()).map(Word::as_str).collect();
    let shell = words.iter().rposition(|word| is_shell(word) || program(word) == "sbatch");
    let reads_code = match shell.map(|shell| &words[shell + 1..]) {
        Some(rest) => {
            rest.iter().all(|word| word.starts_with('-') || word == "pipefail") || rest.iter().any(|word| word == "-s")
        }
        None => remote_command(&words) == Some(words.len()),
    };
    if reads_code { Limit::Plain("in text that a second shell reads as code") } else { Limit::Any }
}

impl Scanner<'_> {
    /// Limits the placeholders in a simple command by what the command does with its words.
    pub fn judge(&mut self, command: &[Word]) {
        let leading = command.iter().take_while(|word| word.is_assignment()).count();
        command[..leading].iter().for_each(|word| self.findings.assigned.push((word.name(), word.holes.clone())));
        let wrappers = command[leading..].iter().take_while(|word| word.is("command") || word.is("builtin")).count();
        let command = &command[leading + wrappers..];
        let texts: Vec<_> = command.iter().map(Word::as_str).collect();
        let Some((name, arguments)) = texts.first().zip(command.get(1..)) else { return };
        let after = |option: &'static str| {
            arguments.windows(2).filter(move |pair| pair[0].as_str() == option).map(|pair| &pair[1])
        };
        match &**name {
            "eval" | "watch" => self.reread(arguments),
            "trap" => self.reread(
                &arguments[..arguments.len().min(1 + usize::from(texts.get(1).is_some_and(|word| word == "--")))],
            ),
            "let" => arguments.iter().for_each(|word| self.compute(word, "after `let`")),
            "declare" | "typeset" | "local" | "export" | "readonly" => self.judge_declaration(arguments),
            "unset" | "read" | "mapfile" | "readarray" | "alias" | "compgen" => {
                let is_text = |word: &&Word| after("-p").chain(after("-d")).any(|text| std::ptr::eq(text, *word));
                arguments.iter().filter(|word| !is_text(word)).for_each(|word| self.restrict(&word.holes, AS_NAME));
            }
            "printf" | "test" | "[" => after("-v").for_each(|word| self.restrict(&word.holes, AS_NAME)),
            "for" | "select" if !arguments.is_empty() => {
                let holes = arguments.iter().flat_map(|word| &word.holes).copied().collect();
                self.findings.assigned.push((arguments[0].name(), holes));
            }
            _ => match (remote_command(&texts), script_argument(&texts)) {
                (Some(start), _) => self.reread(&command[start..]),
                (None, Some(index)) => self.reread(&command[index..=index]),
                (None, None) => {}
            },
        }
    }

    pub fn judge_input(&mut self, command: &[Word], holes: &[usize]) {
        self.restrict(holes, input_limit(command));
        if command.iter().any(|word| word.is("read")) {
            command.iter().for_each(|word| self.findings.assigned.push((word.name(), holes.to_vec())));
        }
    }

    pub fn judge_conditional(&mut self, words: &[Word]) {
        for (index, word) in words.iter().enumerate() {
            word.holes.iter().for_each(|&hole| self.findings.sites[hole].unquoted = Unquoted::None);
            if ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"].iter().any(|operator| word.is(operator)) {
                let operands = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| words.get(index));
                operands.for_each(|operand| self.compute(operand, "in a numeric test in `[[ ]]`"));
            } else if let Some(next) = words.get(index + 1).filter(|_| word.is("-v")) {
                self.restrict(&next.holes, AS_NAME);
            }
        }
    }

    fn judge_declaration(&mut self, arguments: &[Word]) {
        let options: Vec<u8> =
            arguments.iter().filter(|word| word.text.starts_with(b"-")).flat_map(|word| word.text.clone()).collect();
        for word in arguments {
            if options.contains(&b'i') || options.contains(&b'n') {
                self.findings.computed.push(word.name());
            }
            if options.contains(&b'A') {
                self.findings.associative.push(word.name());
            }
            if !word.is_assignment() {
                let in_name = word.text.iter().take_while(|&&byte| byte != b'=').filter(|&&byte| byte == HOLE).count();
                self.restrict(&word.holes[..in_name], AS_NAME);
            }
            if options.contains(&b'a') || options.contains(&b'A') {
                self.restrict(&word.holes, Limit::Plain("as the text of a whole array"));
            }
            self.findings.assigned.push((word.name(), word.holes.clone()));
        }
    }

    /// Notes that the shell evaluates `word` as arithmetic.
    pub fn compute(&mut self, word: &Word, place: &'static str) {
        self.restrict(&word.holes, Limit::Numbers(place));
        let names = word.text.split(|&byte| !is_name_byte(byte)).filter(|name| !name.is_empty());
        self.findings.computed.extend(names.map(|name| String::from_utf8_lossy(name).into_owned()));
    }

    /// The words are joined and given to a shell as code, so their values are quoted for that shell too.
    fn reread(&mut self, words: &[Word]) {
        let holes: Vec<usize> = words.iter().flat_map(|word| &word.holes).copied().collect();
        let code = words.iter().map(Word::as_str).collect::<Vec<_>>().join(" ");
        let inner = Findings::of(&code, self.depth + LEVELS_PER_SHELL);
        if code == "\0" || !inner.cuts.is_empty() {
            let limit = if code == "\0" { Limit::Plain } else { Limit::Nothing };
            return self.restrict(&holes, limit("where a second shell reads it as code"));
        }
        for (hole, site) in holes.into_iter().zip(inner.sites) {
            self.findings.sites[hole].inner = Some(Box::new(site));
        }
    }
}
