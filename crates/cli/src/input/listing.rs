//! The files that a statement's source names: one, those in a folder, or those that match a glob.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use crate::failure::{Failure, Result};

/// How Hive and DuckDB name the folder of a null.
const NULL_KEYS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Tables that keep replaced files among their current ones, by the folder of their log.
const LOGS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta Lake table"),
    (".hoodie", "a Hudi table"),
    ("metadata/*.metadata.json", "an Iceberg table"),
];

pub struct Entry {
    pub path: PathBuf,
    /// The names and values of the `key=value` folders above it. A null is empty.
    pub keys: Vec<(String, String)>,
}

/// Gives nothing for the name of one file, which need not exist.
pub fn list(source: &str) -> Result<Option<Vec<Entry>>> {
    let path = Path::new(source);
    let mut paths = Vec::new();
    let root = if path.is_dir() {
        walk(path, &mut paths)?;
        path
    } else if !path.exists() && source.contains(['*', '?', '[']) {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        // A part of the pattern that is spelled out is wanted, even if its name is a hidden one.
        let is_spelled = |name: &OsStr| path.iter().any(|part| part == name);
        for found in glob::glob_with(source, options).map_err(Failure::new)? {
            let found = found.map_err(Failure::new)?;
            if found.iter().all(|name| !is_hidden(name) || is_spelled(name)) {
                walk(&found, &mut paths)?;
            }
        }
        Path::new("")
    } else {
        return Ok(None);
    };
    paths.sort_by_cached_key(|path| (natural_order(path), path.clone()));
    paths.dedup();
    let entry = |path: PathBuf| {
        let folders = path.strip_prefix(root).ok().and_then(Path::parent);
        Entry { keys: folders.into_iter().flatten().filter_map(key).collect(), path }
    };
    Ok(Some(paths.into_iter().map(entry).collect()))
}

fn walk(root: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    for entry in entries.filter_entry(|it| it.depth() == 0 || !is_hidden(it.file_name())) {
        let entry = entry.map_err(Failure::new)?;
        if entry.file_type().is_dir() {
            refuse_logged_table(entry.path())?;
        } else {
            paths.push(entry.into_path());
        }
    }
    Ok(())
}

fn refuse_logged_table(folder: &Path) -> Result<()> {
    let escaped = glob::Pattern::escape(&folder.to_string_lossy());
    for (log, table) in LOGS {
        if glob::glob(&format!("{escaped}/{log}")).map_err(Failure::new)?.next().is_some() {
            return Err(Failure::new(format!(
                "'{}' is {table}, whose files may hold deleted rows; export it first",
                folder.display()
            )));
        }
    }
    Ok(())
}

/// Writers keep their markers, checksums and unfinished work under such names: `_SUCCESS`.
fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_path_step = name == "." || name == "..";
    (name.starts_with('.') && !is_path_step) || (name.starts_with('_') && !name.contains('='))
}

fn key(folder: &OsStr) -> Option<(String, String)> {
    let (name, value) = folder.to_str()?.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let value = if NULL_KEYS.contains(&value) { "" } else { value };
    Some((decode(name).trim().to_owned(), decode(value)))
}

/// Puts `part.2` before `part.10`: of two runs of digits, the longer comes later.
fn natural_order(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let runs = bytes.chunk_by(|left, right| left.is_ascii_digit() && right.is_ascii_digit());
    let place = |run: &[u8]| match run[0] {
        b'0'..=b'9' => (usize::from(b'0') << 16 | run.len(), run.to_vec()),
        other => (usize::from(other) << 16, Vec::new()),
    };
    runs.map(place).collect()
}
