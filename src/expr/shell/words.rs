//! Scans one word of shell code: its quotes, expansions and substitutions.

use std::borrow::Cow;

use super::scan::{HOLE, Scanner};
use super::site::{Limit, Quote, Unquoted};

#[derive(Default)]
pub struct Word {
    /// Without its quotes. An expansion is a `$` and perhaps a name.
    pub text: Vec<u8>,
    /// The placeholders in `text`: not those in a command substitution, whose output is that command's affair.
    pub holes: Vec<usize>,
    pub quoted: bool,
    /// The last thing scanned was `$name`, which a value would lengthen.
    pub after_name: bool,
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl Word {
    pub fn as_str(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.text)
    }

    pub fn is(&self, keyword: &str) -> bool {
        !self.quoted && self.text == keyword.as_bytes()
    }

    /// The name of a variable that it starts with.
    pub fn name(&self) -> String {
        self.text.iter().take_while(|&&byte| is_name_byte(byte)).map(|&byte| char::from(byte)).collect()
    }

    pub fn is_assignment(&self) -> bool {
        let name = self.name().len();
        name > 0 && matches!(self.text[name..], [b'=', ..] | [b'+', b'=', ..])
    }

    fn absorb(&mut self, other: Self) {
        self.text.extend(other.text);
        self.holes.extend(other.holes);
    }
}

impl Scanner<'_> {
    /// `leading` is set where the word may be a command's name or an assignment.
    pub fn word(&mut self, leading: bool) -> Word {
        let (mut word, start, mut groups, mut beside_syntax) = (Word::default(), self.at, 0, Unquoted::All);
        while let Some(byte) = self.peek() {
            let last = self.text[start..self.at].last().copied();
            match byte {
                b'<' | b'>' if self.eat("<(") || self.eat(">(") => self.substitution(&mut word),
                b'(' if last == Some(b'=') && word.is_assignment() => self.nested(|scanner| scanner.array(&mut word)),
                b'(' if groups > 0
                    || last.is_some_and(|last| b"?*+@!".contains(&last)) && self.text[start..self.at] != *b"!" =>
                {
                    (groups, beside_syntax) = (groups + 1, Unquoted::None);
                    self.literal(&mut word);
                }
                b')' if groups > 0 => {
                    groups -= 1;
                    self.literal(&mut word);
                }
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' if groups == 0 => break,
                b'[' if leading && last.is_some() && word.name().len() == self.at - start => {
                    self.subscript(&word.name())
                }
                b'{' | b'[' | b'~' => {
                    // In `~/{{x}}` the slash has ended the user's name.
                    let user_name = byte == b'~' && !self.sees("~/");
                    beside_syntax = beside_syntax.max(if user_name {
                        Unquoted::None
                    } else if byte == b'~' {
                        Unquoted::All
                    } else {
                        Unquoted::Alphanumeric
                    });
                    self.literal(&mut word);
                }
                _ => self.part(&mut word, Quote::Bare),
            }
        }
        let spells_syntax = self.text[start..self.at]
            .iter()
            .take_while(|&&byte| byte != b'=')
            .all(|&b| b == HOLE || is_name_byte(b) || b == b'+');
        let alone = self.at == start + 1;
        if spells_syntax && !word.is_assignment() && (leading && !alone || matches!(self.peek(), Some(b'<' | b'>'))) {
            beside_syntax = Unquoted::None;
        }
        for &hole in &word.holes {
            let site = &mut self.findings.sites[hole];
            site.alone = alone;
            if site.quote == Quote::Bare {
                site.unquoted = site.unquoted.max(beside_syntax);
            }
        }
        word
    }

    fn literal(&mut self, word: &mut Word) {
        word.text.extend(self.peek());
        word.after_name = false;
        self.at = self.text.len().min(self.at + 1);
    }

    /// Scans one character, or the whole of whatever it opens, in a context where expansions are made.
    pub fn part(&mut self, word: &mut Word, quote: Quote) {
        let (bare, next) = (quote == Quote::Bare, self.text.get(self.at + 1).copied());
        match self.peek() {
            Some(HOLE) => _ = self.hole(word, quote),
            Some(byte @ (b'\\' | b'$')) if next == Some(HOLE) => {
                self.findings.cuts.push(self.origins[self.at]..self.origins[self.at + 1]);
                self.at += 1;
                self.hole(word, quote).prefix = if byte == b'$' {
                    "$"
                } else if bare {
                    ""
                } else {
                    "\\"
                };
            }
            Some(b'\\') if next == Some(b'\n') => self.at += 2,
            Some(b'\\') => {
                word.quoted = true;
                let escapes = bare || next.is_some_and(|next| b"$`\\\"".contains(&next));
                if escapes {
                    self.at += 1
                } else {
                    self.literal(word)
                }
                self.literal(word);
            }
            Some(b'\'') if bare => self.single_quoted(word, Quote::Single),
            Some(b'$') if bare && next == Some(b'\'') => {
                self.at += 1;
                self.single_quoted(word, Quote::Ansi);
            }
            Some(b'"') if quote != Quote::Heredoc => self.nested(|scanner| scanner.double_quoted(word)),
            Some(b'`') => self.nested(|scanner| scanner.backticks(word, quote == Quote::Double)),
            Some(b'$') => self.nested(|scanner| scanner.expansion(word, quote)),
            _ => self.literal(word),
        }
    }

    fn single_quoted(&mut self, word: &mut Word, quote: Quote) {
        (word.quoted, word.after_name) = (true, false);
        self.at += 1;
        let mut escapes = false;
        while let Some(byte) = self.peek().filter(|_| !self.eat("'")) {
            if byte == HOLE {
                // A value could complete an escape such as `\x4`.
                self.hole(word, quote).unquoted = if escapes { Unquoted::None } else { Unquoted::All };
                continue;
            }
            self.literal(word);
            if byte == b'\\' && quote == Quote::Ansi {
                escapes = true;
                if self.peek() == Some(HOLE) {
                    self.hole(word, quote).limit = Limit::Nothing("after a backslash in `$'...'`");
                } else {
                    self.literal(word);
                }
            }
        }
    }

    fn double_quoted(&mut self, word: &mut Word) {
        (word.quoted, word.after_name) = (true, false);
        self.at += 1;
        while self.peek().is_some() && !self.eat("\"") {
            self.part(word, Quote::Double);
        }
        word.after_name = false;
    }

    fn expansion(&mut self, word: &mut Word, quote: Quote) {
        self.literal(word);
        if self.eat("((") {
            self.arithmetic(b'(', b')', 2, "in `$(( ))`");
        } else if self.eat("(") {
            self.substitution(word);
        } else if self.eat("[") {
            self.arithmetic(b'[', b']', 1, "in `$[ ]`");
        } else if self.eat("{") {
            self.braced(word, quote);
        } else if self.peek().is_some_and(|byte| byte.is_ascii_digit() || b"$#?!@*-".contains(&byte)) {
            self.literal(word);
        } else {
            while self.peek().is_some_and(is_name_byte) {
                self.literal(word);
            }
            word.after_name = true;
        }
    }

    fn substitution(&mut self, word: &mut Word) {
        word.after_name = false;
        let outer = std::mem::take(&mut self.pending);
        self.nested(|scanner| scanner.commands(true));
        self.pending.splice(..0, outer);
    }

    /// The shell takes one layer of backslashes off the text between backticks, then reads it as code.
    fn backticks(&mut self, word: &mut Word, in_double_quotes: bool) {
        let (mut text, mut origins) = (Vec::new(), Vec::new());
        self.at += 1;
        while self.peek().is_some() && !self.eat("`") {
            origins.push(self.origins[self.at]);
            let escaped =
                self.sees("\\`") || self.sees("\\\\") || self.sees("\\$") || in_double_quotes && self.sees("\\\"");
            self.at += usize::from(escaped) + 1;
            text.push(self.text[self.at - 1]);
        }
        let mut inner = Scanner::new(&text, &origins, self.findings, self.depth);
        (inner.indirect, inner.in_backticks) = (true, true);
        inner.commands(false);
        word.text.push(b'$');
        word.after_name = false;
    }

    /// Scans until `depth` brackets have closed.
    fn bracketed(&mut self, open: u8, close: u8, mut depth: usize, quote: Quote) -> Word {
        let mut word = Word::default();
        while let Some(byte) = self.peek().filter(|_| depth > 0) {
            depth = depth + usize::from(byte == open) - usize::from(byte == close);
            self.part(&mut word, quote);
        }
        word
    }

    pub fn arithmetic(&mut self, open: u8, close: u8, depth: usize, place: &'static str) {
        let word = self.bracketed(open, close, depth, Quote::Arithmetic);
        self.compute(&word, place);
    }

    fn subscript(&mut self, array: &str) {
        self.at += 1;
        if self.findings.associative.iter().any(|known| known == array) {
            let key = self.bracketed(b'[', b']', 1, Quote::Bare);
            self.restrict(&key.holes, Limit::Plain("as the key of an array"));
        } else {
            self.arithmetic(b'[', b']', 1, "in the subscript of an array");
        }
    }

    /// The `( ... )` of `name=( ... )`.
    fn array(&mut self, word: &mut Word) {
        self.at += 1;
        while let Some(byte) = self.peek().filter(|_| !self.eat(")")) {
            match byte {
                b'#' => self.comment(),
                b'[' => self.subscript(&word.name()),
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b'<' | b'>' => self.at += 1,
                _ if self.eat("\\\n") => {}
                _ => {
                    let item = self.word(false);
                    self.findings.assigned.push((word.name(), item.holes));
                }
            }
        }
    }

    /// What follows `${`.
    fn braced(&mut self, word: &mut Word, outer: Quote) {
        let mut name = Word::default();
        let _ = self.eat("#") || self.eat("!");
        while let Some(byte) = self.peek().filter(|&byte| byte == HOLE || is_name_byte(byte)) {
            if byte == HOLE {
                self.hole(&mut name, outer).limit = Limit::Nothing("as the name of a variable");
            } else {
                self.literal(&mut name);
            }
        }
        if name.text.is_empty() {
            let _ = self.eat("@") || self.eat("*");
        }
        if self.sees("[") {
            self.subscript(&name.name());
        }
        let gives_default = [":-", ":=", ":+", ":?", "-", "=", "+", "?"].iter().any(|operator| self.eat(operator));
        if !gives_default && self.eat(":") {
            return self.arithmetic(b'{', b'}', 1, "as an offset in `${ }`");
        }
        // Quotes count in a pattern even if the whole expansion is in double quotes.
        let quote = if gives_default && outer != Quote::Bare { Quote::Double } else { Quote::Bare };
        let (mut operand, was_indirect) = (Word::default(), std::mem::replace(&mut self.indirect, true));
        while self.peek().is_some() && !self.eat("}") {
            self.part(&mut operand, quote);
        }
        self.indirect = was_indirect;
        let care = if operand.text.contains(&b'~') { Unquoted::None } else { Unquoted::Alphanumeric };
        for &hole in &operand.holes {
            self.findings.sites[hole].unquoted = self.findings.sites[hole].unquoted.max(care);
        }
        if outer == Quote::Heredoc && !gives_default {
            self.restrict(&operand.holes, Limit::Plain("in a pattern in a here-document"));
        }
        word.absorb(operand);
    }
}
