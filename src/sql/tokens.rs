//! A cursor over the text's tokens. The grammar on top of it never backs up.

use std::ops::Range;

use sqlparser::dialect::Dialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::error::{ParseError, Result, excerpt};
use super::names::Name;
use super::over::OverClause;
use super::select::SourceKind;
use crate::spec::{Call, OPERATORS, RESERVED};

const MAX_TEXT_BYTES: usize = 1 << 20;
pub(super) const MAX_ITEMS: usize = 4096;
/// Of parentheses, calls, CASE, NOT and signs in one another. The parser recurses for each.
pub(super) const MAX_NESTING: usize = 64;

pub(super) const USE_ADAPTER: &str = "for full SQL, use `windrow-sql`, the program of the DataFusion adapter (the crate windrow-datafusion)";

/// Standard SQL's tokens, with names in any script, and in double quotes or backticks.
#[derive(Debug)]
struct Lexicon;

impl Dialect for Lexicon {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }
}

pub(super) struct Tokens<'a> {
    pub text: &'a str,
    parser: Parser<'static>,
    /// The byte range of each token. White space and comments have been dropped.
    spans: Vec<Range<usize>>,
    /// The expressions that have begun, and not yet ended.
    nesting: usize,
    /// The OVER clauses of all calls so far, to check against the WINDOW clause that follows them.
    pub over_clauses: Vec<OverClause>,
    pub source_kind: SourceKind,
    /// Calls without arguments to the caller's own aggregates.
    pub aggregates: &'a [Call],
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_TEXT_BYTES {
            let cause =
                format!("{} bytes of SQL are more than the limit of {MAX_TEXT_BYTES}", text.len());
            return Err(ParseError::new(text, &(0..0), cause));
        }
        let mut offset_of = byte_offsets(text);
        let mut tokens =
            Tokenizer::new(&Lexicon, text).tokenize_with_location().map_err(|error| {
                let start = offset_of(error.location);
                ParseError::new(text, &(start..start), excerpt(&error.message).to_lowercase())
            })?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        let spans = tokens.iter().map(|at| offset_of(at.span.start)..offset_of(at.span.end));
        let spans = spans.collect();
        Ok(Self {
            text,
            parser: Parser::new(&Lexicon).with_tokens_with_locations(tokens),
            spans,
            nesting: 0,
            over_clauses: Vec::new(),
            source_kind: SourceKind::Table,
            aggregates: &[],
        })
    }

    pub fn peek(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    /// The word that lies `ahead`, unless it is quoted.
    pub fn word(&self, ahead: usize) -> Option<&str> {
        match self.peek(ahead) {
            Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
            _ => None,
        }
    }

    /// Whether the words of `phrase` come next, in any letter case.
    pub fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| {
            self.word(ahead).is_some_and(|word| word.eq_ignore_ascii_case(wanted))
        })
    }

    pub fn at_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.at(phrase))
    }

    pub fn advance(&mut self) {
        self.parser.advance_token();
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            phrase.split(' ').for_each(|_| self.advance());
        }
        found
    }

    /// Consumes the first phrase in `choices` that matches, and returns its value.
    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|&(_, meaning)| meaning)
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.parser.consume_token(token)
    }

    /// Consumes the first token in `choices` that matches, and returns its value.
    pub fn choose_token<T: Copy>(&mut self, choices: &[(Token, T)]) -> Option<T> {
        choices.iter().find(|(token, _)| self.eat_token(token)).map(|&(_, meaning)| meaning)
    }

    pub fn expect_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn string(&mut self) -> Option<String> {
        let Token::SingleQuotedString(text) = self.peek(0) else { return None };
        let text = text.clone();
        self.advance();
        Some(text)
    }

    /// Takes a number's text with its sign, if one comes next.
    pub fn signed_number(&mut self) -> Option<String> {
        let (text, count) = match (self.peek(0), self.peek(1)) {
            (Token::Number(digits, _), _) => (digits.clone(), 1),
            (Token::Plus, Token::Number(digits, _)) => (digits.clone(), 2),
            (Token::Minus, Token::Number(digits, _)) => (format!("-{digits}"), 2),
            _ => return None,
        };
        (0..count).for_each(|_| self.advance());
        Some(text)
    }

    pub fn whole_number(&mut self) -> Result<u64> {
        let number = match self.peek(0) {
            // Saturate, since no input has more rows than a u64 can count.
            Token::Number(digits, _) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                digits.parse().unwrap_or(u64::MAX)
            }
            _ => return Err(self.expected("a whole number")),
        };
        self.advance();
        Ok(number)
    }

    /// Parses something that may stand inside itself.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting > MAX_NESTING {
            return Err(
                self.error(format!("parentheses and calls nest past the limit of {MAX_NESTING}"))
            );
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    pub fn at_name(&self) -> bool {
        matches!(self.peek(0), Token::Word(_)) && !self.at_any(RESERVED) && !self.at_any(OPERATORS)
    }

    pub fn name(&mut self, what: &str) -> Result<Name> {
        match self.peek(0) {
            Token::Word(word) if self.at_name() => {
                let is_quoted = word.quote_style.is_some();
                let name = Name { text: word.value.clone(), is_quoted, span: self.span() };
                self.advance();
                Ok(name)
            }
            _ => Err(self.expected(what)),
        }
    }

    /// `[AS] name`, if that comes next.
    pub fn alias(&mut self) -> Result<Option<String>> {
        if self.eat("AS") || (self.at_name() && !self.at("WINDOW")) {
            return Ok(Some(self.name("a name")?.text));
        }
        Ok(None)
    }

    /// One item or more, with commas between them.
    pub fn list<T>(
        &mut self,
        limit: usize,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            if items.len() == limit {
                return Err(self.error(format!("this list is past its limit of {limit} items")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn end(&self) -> Result<()> {
        if *self.peek(0) == Token::EOF { Ok(()) } else { Err(self.expected("the end of the text")) }
    }

    /// The byte range of the next token, or an empty range after the last one.
    pub fn span(&self) -> Range<usize> {
        let end = self.spans.last().map_or(0, |last| last.end);
        self.spans.get(self.parser.index()).cloned().unwrap_or(end..end)
    }

    /// The bytes from `start` to the end of the last token taken.
    pub fn span_from(&self, start: usize) -> Range<usize> {
        let taken = self.spans.get(self.parser.get_current_index());
        start..taken.map_or(start, |last| last.end.max(start))
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError::new(self.text, &self.span(), message)
    }

    /// An error that spans the tokens consumed since byte `start`.
    pub fn error_from(&self, start: usize, message: impl Into<String>) -> ParseError {
        ParseError::new(self.text, &self.span_from(start), message)
    }

    /// Refuses SQL that is valid, but beyond windows and their expressions. `what` is a plural.
    pub fn unsupported(&self, what: &str) -> ParseError {
        self.error(format!("{what} are not supported here; {USE_ADAPTER}"))
    }

    /// Fails if an operator comes next that expressions here don't have.
    pub fn refuse_other_operators(&self) -> Result<()> {
        use Token::*;
        let is_operator = self.at_any(&["LIKE", "ILIKE", "COLLATE"])
            || matches!(
                self.peek(0),
                StringConcat | Spaceship | Ampersand | Pipe | Caret | Period | LBracket
            );
        if is_operator {
            return Err(
                self.unsupported(&format!("expressions with `{}`", &self.text[self.span()]))
            );
        }
        Ok(())
    }

    pub fn expected(&self, what: &str) -> ParseError {
        self.error(match self.peek(0) {
            Token::EOF => format!("expected {what}, but the text ends"),
            _ => format!("expected {what}, found `{}`", excerpt(&self.text[self.span()])),
        })
    }
}

/// Turns lines and columns, asked for in order, into byte offsets with one pass over the text.
fn byte_offsets(text: &str) -> impl FnMut(Location) -> usize {
    let mut rest = text.chars();
    let mut here = Location::new(1, 1);
    move |wanted| {
        while here < wanted {
            here = match rest.next() {
                Some('\n') => Location::new(here.line + 1, 1),
                Some(_) => Location::new(here.line, here.column + 1),
                None => break,
            };
        }
        text.len() - rest.as_str().len()
    }
}
