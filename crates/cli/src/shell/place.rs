//! Adds to an error its place in the script.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::Script;
use crate::failure::{Failure, escaped};

/// How many characters of a long line are shown before the place, and from it on.
const CONTEXT: usize = 100;

/// `statement` is the text that ran, with its variables filled in. It began at the script's byte
/// `start`.
pub fn locate(failure: Failure, script: &Script, start: usize, statement: &str) -> Failure {
    let Failure::Error { message, span } = failure else { return failure };
    let origin = escaped(&script.origin);
    let before = [&script.text[..start], &statement[..span.as_ref().map_or(0, |at| at.start)]];
    let before = before.concat();
    let line = before.matches('\n').count() + 1;
    let lead = before.rsplit('\n').next().unwrap_or_default();
    let place = match span {
        Some(span) => {
            let column = lead.chars().count() + 1;
            format!(
                "line {line}, column {column} of {origin}\n{}",
                underline(lead, statement, span)
            )
        }
        None if script.is_one_typed_line() => return Failure::Error { message, span: None },
        None => format!("line {line} of {origin}"),
    };
    // These line breaks are the only ones in a message.
    Failure::Error { message: format!("{message}\n  at {place}"), span: None }
}

/// The line that starts with `lead`, and carets under the span.
fn underline(lead: &str, statement: &str, span: Range<usize>) -> String {
    let visible = |letter: char| if letter.is_control() { ' ' } else { letter };
    let first_line = |text: &str| -> String {
        text.lines().next().unwrap_or_default().chars().take(CONTEXT).map(visible).collect()
    };
    let hidden = lead.chars().count().saturating_sub(CONTEXT);
    let ellipsis = if hidden > 0 { "..." } else { "" };
    let lead: String = ellipsis.chars().chain(lead.chars().skip(hidden).map(visible)).collect();
    let rest = first_line(&statement[span.start..]);
    let carets = "^".repeat(first_line(&statement[span]).width().max(1));
    format!("    {lead}{rest}\n    {}{carets}", " ".repeat(lead.width()))
}
