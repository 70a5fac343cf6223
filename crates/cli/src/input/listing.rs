//! The files that a statement's source names: one, those in a folder, or those that match a glob.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::path::{self, Path, PathBuf};

use glob::MatchOptions;
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use crate::failure::{Failure, Result};

/// How Hive, and now all writers, name the folder of a null.
const NULL_KEY: &str = "__HIVE_DEFAULT_PARTITION__";

/// Tables that keep replaced files among their current ones, by the folder of their log.
const LOGS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta Lake table"),
    (".hoodie", "a Hudi table"),
    ("metadata/*.metadata.json*", "an Iceberg table"),
];

pub struct Entry {
    pub path: PathBuf,
    /// The names and values of the `key=value` folders above it.
    pub keys: Vec<(String, Option<String>)>,
}

/// Gives nothing for the name of one file, which need not exist.
pub fn list(source: &str) -> Result<Option<Vec<Entry>>> {
    let path = Path::new(source);
    let mut paths = Vec::new();
    let root = if path.is_dir() {
        refuse_logged_table(path)?;
        walk(path, &mut paths)?;
        path
    } else if !path.exists() && source.contains(['*', '?', '[']) {
        expand(path, &mut paths)?;
        Path::new("")
    } else {
        return Ok(None);
    };
    let files = by_real_path(paths)?;
    let mut folders = BTreeSet::new();
    for (real, listed) in &files {
        let listed = path::absolute(listed)?;
        let is_plain = !listed.components().any(|part| part == path::Component::ParentDir);
        let above = real.ancestors().skip(1).chain(listed.ancestors().skip(1).filter(|_| is_plain));
        folders.extend(above.map(Path::to_owned));
    }
    folders.iter().try_for_each(|folder| refuse_logged_table(folder))?;

    let mut paths = Vec::from_iter(files.into_values());
    paths.sort_by_cached_key(|path| (natural_order(path), path.clone()));
    let entry = |path: PathBuf| {
        let folders = path.strip_prefix(root).ok().and_then(Path::parent);
        Entry { keys: folders.into_iter().flatten().filter_map(key).collect(), path }
    };
    Ok(Some(paths.into_iter().map(entry).collect()))
}

fn expand(pattern: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    // To the library, a final `**` means only the subfolders.
    let pattern = if pattern.ends_with("**") { &pattern.with_file_name("*") } else { pattern };
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    // A part of the pattern that is spelled out is wanted, even if its name is a hidden one.
    let is_spelled = |name: &OsStr| pattern.iter().any(|part| part == name);
    for found in glob::glob_with(&pattern.to_string_lossy(), options).map_err(Failure::new)? {
        let found = found.map_err(Failure::new)?;
        if found.iter().all(|name| !is_hidden(name) || is_spelled(name)) {
            walk(&found, paths)?;
        }
    }
    Ok(())
}

fn walk(root: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    for entry in entries.filter_entry(|it| it.depth() == 0 || !is_hidden(it.file_name())) {
        let entry = entry.map_err(Failure::new)?;
        if !entry.file_type().is_dir() {
            paths.push(entry.into_path());
        }
    }
    Ok(())
}

/// One path for each file. Of several that lead to it, that is the one with the fewest symbolic links.
fn by_real_path(paths: Vec<PathBuf>) -> Result<HashMap<PathBuf, PathBuf>> {
    let rank =
        |path: &Path| (path.ancestors().filter(|it| it.is_symlink()).count(), path.to_owned());
    let mut files = HashMap::<PathBuf, PathBuf>::new();
    for path in paths {
        let kept = files.entry(fs::canonicalize(&path)?).or_insert_with(|| path.clone());
        if *kept != path && rank(&path) < rank(kept) {
            *kept = path;
        }
    }
    Ok(files)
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

fn key(folder: &OsStr) -> Option<(String, Option<String>)> {
    let (name, value) = folder.to_str()?.split_once('=').filter(|(name, _)| !name.is_empty())?;
    // Escapes that spell no text stay as they are, so that they still differ.
    let decode = |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
    Some((decode(name).trim().to_owned(), (value != NULL_KEY).then(|| decode(value))))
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
