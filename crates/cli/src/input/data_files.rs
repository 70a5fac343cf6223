//! Tells the parts of a table from the other files of a folder or a glob.
//!
//! No row may be read twice, and none left out. So a file that could be either a part or a copy of
//! one is refused.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::content::{Content, Kind, without_compression};
use super::csv::CsvFile;
use super::listing::Entry;
use super::part::{self, Part};
use crate::failure::{Failure, Result, warn};
use crate::flags::Flags;
use crate::format::{Format, UNKNOWN_EXTENSION};

/// How editors, browsers and copying programs end the names of backups and unfinished files.
const LEFTOVERS: [&str; 13] = [
    "~",
    ".bak",
    ".backup",
    ".old",
    ".orig",
    ".tmp",
    ".temp",
    ".swp",
    ".part",
    ".partial",
    ".crdownload",
    ".inprogress",
    "._copying_",
];

const ADVICE: &str = "move it away, or name the parts with a glob";

struct File {
    entry: Entry,
    content: Content,
    kind: Kind,
}

/// Opens the parts, and leaves out the other files with a warning.
pub fn open_parts(entries: Vec<Entry>, flags: &Flags) -> Result<Vec<(Entry, Part)>> {
    // A glob that matches nothing else is meant to match those.
    let has_others = entries.iter().any(|entry| !is_leftover(&entry.path));
    let mut files = Vec::new();
    for entry in entries {
        if has_others && is_leftover(&entry.path) {
            skip(&entry.path, "it is a backup or an unfinished file");
            continue;
        }
        let content = Content::open(&entry.path, flags).map_err(naming(&entry.path))?;
        let kind = content.kind(&entry.path).map_err(naming(&entry.path))?;
        files.push(File { entry, content, kind });
    }
    let has_tables = files.iter().any(|file| matches!(file.kind, Kind::Table(_)));
    let has_named_tables = files.iter().any(|file| is_named_table(&file.entry.path));

    let mut parts = Vec::new();
    let mut strangers = Vec::new();
    for file in files {
        let path = &file.entry.path;
        let format = match file.kind {
            Kind::Table(_) if has_named_tables && has_other_extension(path) => {
                return Err(doubt(path, "its name ends otherwise than the other files' names"));
            }
            Kind::Table(format) => format,
            Kind::Text if !has_tables => Format::Csv(b','),
            Kind::Text | Kind::Other => {
                strangers.push(file);
                continue;
            }
        };
        // Spark writes an empty file for a part without rows.
        if !(matches!(format, Format::Csv(_)) && file.content.is_empty()?) {
            let part = Part::open(path, file.content, format, flags).map_err(naming(path))?;
            parts.push((file.entry, part.closed()));
        }
    }
    refuse_copies(parts.iter().map(|(entry, _)| entry.path.as_path()))?;

    let fields = parts.iter().flat_map(|(_, part)| part.schema.fields());
    let columns: HashSet<&String> = fields.map(|field| field.name()).collect();
    for File { entry, content, .. } in strangers {
        let as_csv = CsvFile::open(content, b',', &flags.csv).map(|file| file.schema);
        if as_csv.is_ok_and(|schema| schema.fields().iter().any(|it| columns.contains(it.name()))) {
            return Err(doubt(
                &entry.path,
                "it has the other files' columns, but not their extension",
            ));
        }
        skip(&entry.path, UNKNOWN_EXTENSION);
    }
    Ok(parts)
}

/// Refuses two files such as `a.csv` and `a.csv.gz`, `a.parquet` and `a.arrow`, or `a` and `a.2`.
fn refuse_copies<'a>(paths: impl Iterator<Item = &'a Path> + Clone) -> Result<()> {
    let stem = |path: &Path| match without_compression(path) {
        name if is_named_table(path) => name.with_extension(""),
        name => name,
    };
    let of_stem: HashMap<_, _> = paths.clone().map(|path| (stem(path), path)).collect();
    for path in paths {
        let shorter = has_other_extension(path).then(|| stem(path).with_extension(""));
        let mut namesakes = [stem(path)].into_iter().chain(shorter).flat_map(|it| of_stem.get(&it));
        if let Some(other) = namesakes.find(|&&other| other != path) {
            return Err(doubt(path, &format!("'{}' has nearly the same name", other.display())));
        }
    }
    Ok(())
}

fn is_leftover(path: &Path) -> bool {
    let name = without_compression(path).to_string_lossy().to_lowercase();
    LEFTOVERS.iter().any(|ending| name.ends_with(ending))
}

fn is_named_table(path: &Path) -> bool {
    Format::of(&without_compression(path)).is_ok()
}

fn has_other_extension(path: &Path) -> bool {
    !is_named_table(path) && without_compression(path).extension().is_some()
}

fn skip(path: &Path, reason: &str) {
    warn(format_args!("'{}' is skipped: {reason}", path.display()));
}

fn doubt(path: &Path, sign: &str) -> Failure {
    naming(path)(Failure::new(format!(
        "it may be a part of the table or a copy, since {sign}; {ADVICE}"
    )))
}

fn naming(path: &Path) -> impl Fn(Failure) -> Failure {
    move |failure| failure.context(part::context(path))
}
