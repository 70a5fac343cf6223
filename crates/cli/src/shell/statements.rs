//! Cuts a script into statements, and fills in their variables.
//!
//! This can't use the SQL tokenizer: `${name}` and the path after `source` are not SQL.

use crate::failure::{Failure, Result};

pub struct Statement<'a> {
    /// From its first word, up to but without its semicolon.
    pub text: &'a str,
    /// Where `text` starts in the script.
    pub start: usize,
    /// Whether it has its end, so that a prompt need not wait for more.
    pub is_closed: bool,
}

/// The shell's own commands, which also end with their line.
#[derive(Clone, Copy)]
pub enum Command {
    Describe,
    Help,
    Quit,
    Source,
}

impl Command {
    /// The command that starts `text`, and its argument without quotes.
    pub fn parse(text: &str) -> Option<(Self, String)> {
        let end = text.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(text.len());
        let command = match text[..end].to_ascii_lowercase().as_str() {
            "describe" => Self::Describe,
            "help" => Self::Help,
            "quit" | "exit" => Self::Quit,
            "source" => Self::Source,
            _ => return None,
        };
        let argument = text[end..].trim();
        let unquoted = |quote| {
            let inner = argument.strip_prefix(quote)?.strip_suffix(quote)?;
            Some(inner.replace(&str::repeat(quote, 2), quote))
        };
        Some((command, unquoted("'").or(unquoted("\"")).unwrap_or_else(|| argument.to_owned())))
    }
}

/// Whether the text starts with `describe SELECT`, which like any SELECT ends only at a semicolon.
pub fn describes_select(text: &str) -> bool {
    let mut words = text.split(|letter: char| letter.is_whitespace() || letter == '*');
    let mut next_is = |wanted| {
        words.find(|word| !word.is_empty()).is_some_and(|word| word.eq_ignore_ascii_case(wanted))
    };
    next_is("describe") && next_is("select")
}

pub fn split(script: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut pieces = pieces(script).peekable();
    std::iter::from_fn(move || {
        let is_filler = |piece: &str| {
            piece == ";" || piece.trim().is_empty() || (is_comment(piece) && !is_open(piece))
        };
        while pieces.next_if(|(_, piece)| is_filler(piece)).is_some() {}
        let &(start, first) = pieces.peek()?;
        let is_command = Command::parse(first).is_some() && !describes_select(&script[start..]);
        let closes =
            |piece: &str| piece == ";" || (is_command && (piece == "\n" || is_comment(piece)));
        let end = pieces.find(|(_, piece)| closes(piece)).map(|(end, _)| end);
        let text = script[start..end.unwrap_or(script.len())].trim_end();
        Some(Statement { text, start, is_closed: end.is_some() })
    })
}

impl Statement<'_> {
    /// The text with each `${name}` replaced, except in comments. The last definition counts.
    /// Between quotes, a value's own are doubled, so that it stays there.
    pub fn substitute(&self, definitions: &[(String, String)]) -> Result<String> {
        let mut text = String::new();
        let mut copied = 0;
        for (start, piece) in pieces(self.text).filter(|(_, piece)| !is_comment(piece)) {
            for (at, _) in piece.match_indices('$') {
                let at = start + at;
                let Some(rest) = self.text[at..].strip_prefix("${").filter(|_| at >= copied) else {
                    continue;
                };
                let (name, _) = rest
                    .split_once('}')
                    .ok_or_else(|| Failure::at(at..at + 2, "this `${` has no closing `}`"))?;
                let end = at + "${}".len() + name.len();
                let definition = definitions.iter().rfind(|(defined, _)| defined == name);
                let (_, value) = definition.ok_or_else(|| {
                    Failure::at(
                        at..end,
                        format!("`{name}` has no value; pass --define {name}=VALUE"),
                    )
                })?;
                let value = match piece.get(..1) {
                    Some(quote @ ("'" | "\"" | "`")) => value.replace(quote, &quote.repeat(2)),
                    _ => value.clone(),
                };
                text.extend([&self.text[copied..at], &value]);
                copied = end;
            }
        }
        Ok(text + &self.text[copied..])
    }
}

/// Each quoted text, comment, word or other character, with its offset. A doubled quote gives two
/// quoted texts, which comes to the same. One that is never closed runs to the end.
fn pieces(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let first = rest.chars().next()?;
        let length = match first {
            '\'' | '"' | '`' => rest[1..].find(first).map(|at| at + 2),
            '-' if rest.starts_with("--") => rest.find('\n'),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map(|at| at + 4),
            _ if first.is_alphanumeric() => rest.find(|letter: char| !letter.is_alphanumeric()),
            _ => Some(first.len_utf8()),
        };
        let piece = &rest[..length.unwrap_or(rest.len())];
        start += piece.len();
        Some((start - piece.len(), piece))
    })
}

fn is_comment(piece: &str) -> bool {
    piece.starts_with("--") || piece.starts_with("/*")
}

fn is_open(comment: &str) -> bool {
    comment.strip_prefix("/*").is_some_and(|rest| !rest.ends_with("*/"))
}
