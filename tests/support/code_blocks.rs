//! The examples in a page of the manual. The tests of several crates include this file.

/// The text of each fenced block in that language. A page with none is a mistake of the test's.
pub fn code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let opening = format!("```{language}\n");
    let starts = page.split(&opening).skip(1);
    let blocks: Vec<_> = starts.map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(!blocks.is_empty(), "the page has no {language} block");
    blocks
}
