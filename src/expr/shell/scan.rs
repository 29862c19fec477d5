//! Follows shell code command by command. Each placeholder is a NUL byte in the skeleton that is scanned.
//! Broken code is scanned as far as it goes, and left for the shell to report.

use std::ops::Range;

use super::heredoc::Heredoc;
use super::site::{Limit, Quote, Site, Unquoted};
use super::words::Word;

pub const HOLE: u8 = 0;
const MAX_DEPTH: usize = 64;

/// What a scan learns.
#[derive(Default)]
pub struct Findings {
    pub sites: Vec<Site>,
    /// Where each placeholder is in the skeleton.
    positions: Vec<usize>,
    /// Characters to take out of the skeleton.
    pub cuts: Vec<Range<usize>>,
    /// Replacements that turn quoted here-documents into unquoted ones.
    pub unquoting: Vec<(Range<usize>, String)>,
    /// Variables that the shell evaluates as arithmetic.
    pub computed: Vec<String>,
    /// Variables, each with the placeholders assigned to it.
    pub assigned: Vec<(String, Vec<usize>)>,
    /// Arrays declared with `-A`, whose subscripts are text.
    pub associative: Vec<String>,
    too_deep: bool,
}

impl Findings {
    pub fn foreign(skeleton: &str) -> Self {
        let limit = Limit::Plain("for a `shell` whose quoting is unknown");
        let site = Site { quote: Quote::Foreign, limit, ..Site::default() };
        Self { sites: vec![site; skeleton.matches('\0').count()], ..Self::default() }
    }

    pub fn of(skeleton: &str, depth: usize) -> Self {
        let positions: Vec<usize> = skeleton.match_indices('\0').map(|(at, _)| at).collect();
        let unseen = Site { limit: Limit::Nothing("in shell code that is nested this deeply"), ..Site::default() };
        let mut findings = Self { sites: vec![unseen.clone(); positions.len()], positions, ..Self::default() };
        if !findings.sites.is_empty() {
            let origins: Vec<usize> = (0..skeleton.len()).collect();
            Scanner::new(skeleton.as_bytes(), &origins, &mut findings, depth).nested(|scanner| scanner.commands(false));
        }
        if findings.too_deep {
            findings.sites.fill(unseen);
        }
        findings.computed.sort_unstable();
        for (_, holes) in findings.assigned.iter().filter(|(name, _)| findings.computed.binary_search(name).is_ok()) {
            let limit = Limit::Plain("in a variable that the shell later evaluates as arithmetic");
            holes.iter().for_each(|&hole| findings.sites[hole].restrict(limit));
        }
        findings
    }

    /// The literal texts between the placeholders.
    pub fn texts(&self, skeleton: &str, unquoted: bool) -> Vec<String> {
        let unquoting = self.unquoting.iter().filter(|_| unquoted).map(|(range, text)| (range, text.as_str()));
        let mut edits: Vec<_> = self.cuts.iter().map(|range| (range, "")).chain(unquoting).collect();
        edits.sort_by_key(|(range, _)| range.start);
        let (mut edited, mut done) = (String::new(), 0);
        for (range, text) in edits {
            edited.extend([&skeleton[done..range.start.max(done)], text]);
            done = range.end.max(done);
        }
        (edited + &skeleton[done..]).split('\0').map(str::to_owned).collect()
    }

    pub fn hole_at(&self, position: usize) -> usize {
        self.positions.partition_point(|&other| other < position)
    }
}

pub struct Scanner<'a> {
    pub text: &'a [u8],
    /// Where each byte is in the skeleton, from which `text` differs inside backticks.
    pub origins: &'a [usize],
    pub at: usize,
    pub findings: &'a mut Findings,
    pub depth: usize,
    pub indirect: bool,
    pub in_backticks: bool,
    /// Here-documents whose bodies start on the next line.
    pub pending: Vec<Heredoc>,
}

/// A construct that gives `)` a meaning.
#[derive(PartialEq)]
enum Open {
    Parenthesis,
    CasePatterns,
    CaseBody,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], origins: &'a [usize], findings: &'a mut Findings, depth: usize) -> Self {
        Self { text, origins, at: 0, findings, depth, indirect: false, in_backticks: false, pending: Vec::new() }
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub fn sees(&self, token: &str) -> bool {
        self.text[self.at..].starts_with(token.as_bytes())
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        self.at += if seen { token.len() } else { 0 };
        seen
    }

    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// Runs `scan` one level deeper, or gives up on the whole script.
    pub fn nested(&mut self, scan: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            self.findings.too_deep = true;
            self.at = self.text.len();
            return;
        }
        self.depth += 1;
        scan(self);
        self.depth -= 1;
    }

    /// Records the placeholder under the cursor as part of `word`.
    pub fn hole(&mut self, word: &mut Word, quote: Quote) -> &mut Site {
        let index = self.findings.hole_at(self.origins[self.at]);
        let after_digit = word.text.last().is_some_and(|&byte| byte.is_ascii_alphanumeric() || b"#\0".contains(&byte));
        let unquoted = if std::mem::take(&mut word.after_name) { Unquoted::None } else { Unquoted::All };
        self.at += 1;
        word.text.push(HOLE);
        word.holes.push(index);
        self.findings.sites[index] = Site { quote, indirect: self.indirect, after_digit, unquoted, ..Site::default() };
        &mut self.findings.sites[index]
    }

    pub fn restrict(&mut self, holes: &[usize], limit: Limit) {
        holes.iter().for_each(|&hole| self.findings.sites[hole].restrict(limit));
    }

    pub fn comment(&mut self) {
        while let Some(byte) = self.peek().filter(|&byte| byte != b'\n') {
            if byte == HOLE { _ = self.hole(&mut Word::default(), Quote::Comment) } else { self.at += 1 }
        }
    }

    /// Scans to the end, or past the `)` that closes a substitution.
    pub fn commands(&mut self, in_substitution: bool) {
        let (mut open, mut command) = (Vec::new(), Vec::<Word>::new());
        loop {
            self.skip_blanks();
            let Some(byte) = self.peek() else { return self.judge(&command) };
            let in_patterns = open.last() == Some(&Open::CasePatterns);
            match byte {
                b'#' => self.comment(),
                b'<' | b'>' if self.text.get(self.at + 1) != Some(&b'(') => self.redirection(&mut command),
                b'&' if self.sees("&>") => self.at += 1,
                b'(' if !in_patterns && self.eat("((") => self.arithmetic(b'(', b')', 2, "in `(( ))`"),
                b'\n' if matches!(command.as_slice(), [first, _] if first.is("case")) => self.at += 1,
                b'\n' | b';' | b'&' | b'|' | b'(' | b')' => {
                    self.judge(&std::mem::take(&mut command));
                    let ends_branch = self.sees(";;") || self.sees(";&");
                    self.at += 1;
                    match (byte, open.last_mut()) {
                        (b'\n', _) => self.heredoc_bodies(in_substitution),
                        (b';', Some(top @ Open::CaseBody)) if ends_branch => *top = Open::CasePatterns,
                        (b')', Some(top @ Open::CasePatterns)) => *top = Open::CaseBody,
                        (b')', None) if in_substitution => return,
                        (b')', _) => _ = open.pop(),
                        (b'(', _) if !in_patterns => open.push(Open::Parenthesis),
                        _ => {}
                    }
                }
                _ => {
                    let word = self.word(command.iter().all(Word::is_assignment) && !in_patterns);
                    self.place(word, &mut command, &mut open);
                }
            }
        }
    }

    /// Adds a word to the command, unless it is syntax.
    fn place(&mut self, word: Word, command: &mut Vec<Word>, open: &mut Vec<Open>) {
        const BEFORE_COMMAND: [&str; 11] =
            ["if", "then", "elif", "else", "while", "until", "do", "{", "!", "time", "coproc"];
        match (command.as_slice(), open.last()) {
            ([], Some(Open::CasePatterns | Open::CaseBody)) if word.is("esac") => _ = open.pop(),
            (_, Some(Open::CasePatterns)) => {}
            ([], _) if word.is("[[") => self.conditional(),
            ([], _) if BEFORE_COMMAND.iter().any(|keyword| word.is(keyword)) => {}
            ([], _) if matches!(self.peek(), Some(b'<' | b'>')) && word.text.iter().all(u8::is_ascii_digit) => {}
            ([first, _], _) if first.is("function") && word.is("{") => command.clear(),
            ([first, _], _) if first.is("case") && word.is("in") => {
                command.clear();
                open.push(Open::CasePatterns);
            }
            _ => command.push(word),
        }
    }

    fn redirection(&mut self, command: &mut [Word]) {
        let operator =
            ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"].into_iter().find(|token| self.eat(token));
        self.skip_blanks();
        let start = self.at;
        let target = self.word(false);
        match operator {
            Some("<<" | "<<-") => self.open_heredoc(target, start, operator == Some("<<-"), command),
            Some("<<<") => self.judge_input(command, &target.holes),
            // Bash expands the word a second time if it turns out to name a file.
            Some(">&") => self.restrict(&target.holes, Limit::Plain("after `>&`")),
            _ => {}
        }
    }

    /// Scans past the end of `[[ ... ]]`.
    fn conditional(&mut self) {
        let mut words = Vec::new();
        while let Some(byte) = self.peek() {
            match byte {
                b'#' if self.text[self.at - 1].is_ascii_whitespace() => self.comment(),
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' => self.at += 1,
                _ if self.eat("\\\n") => {}
                _ => match self.word(false) {
                    word if word.is("]]") => break,
                    word => words.push(word),
                },
            }
        }
        self.judge_conditional(&words);
    }
}
