//! A statement's source: a file, a pipe, or many files, read a batch at a time.

mod columnar;
mod common_type;
mod content;
mod csv;
mod data_files;
mod infer;
mod listing;
mod part;
mod scan;
mod union;

use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indicatif::ProgressBar;

pub use self::infer::Casts;
pub use self::scan::{Request, Scan, uses_by_column};
use crate::failure::{Failure, Result, warn};
use crate::flags::{CsvFlags, Flags};
use crate::format::{Format, UNKNOWN_EXTENSION};
use crate::metadata;
use content::{Content, Kind};
use infer::{Column, Plan, Survey, Surveyed};
use listing::Entry;
use part::Part;

/// How older versions of DuckDB name the folder of a null.
const OLD_NULL_KEY: &str = "NULL";

/// Files whose columns are known.
pub struct Source {
    /// At least one.
    parts: Vec<Part>,
    /// The files' columns, and then the keys in the names of their folders.
    schema: SchemaRef,
    /// For each of those keys, the type that the files' writer recorded.
    key_types: Vec<Option<DataType>>,
    flags: CsvFlags,
}

impl Source {
    pub fn open(name: &str, flags: &Flags) -> Result<Self> {
        let path = Path::new(name);
        let in_context = |failure: Failure| failure.context(part::context(path));
        let source = match listing::list(name).map_err(in_context)? {
            Some(entries) => Self::of_many(entries, flags)?,
            None => Some(Self::of_one(path, flags).map_err(in_context)?),
        };
        source.ok_or_else(|| in_context(Failure::new("it matches no Arrow, Parquet or CSV file")))
    }

    fn of_one(path: &Path, flags: &Flags) -> Result<Self> {
        let content = Content::open(path, flags)?;
        let format = match content.kind(path)? {
            Kind::Table(format) => format,
            Kind::Text => Format::Csv(b','),
            Kind::Other => return Err(Failure::new(UNKNOWN_EXTENSION)),
        };
        let part = Part::open(path, content, format, flags)?;
        let schema = part.schema.clone();
        Ok(Self { schema, key_types: Vec::new(), parts: vec![part], flags: flags.csv.clone() })
    }

    fn of_many(entries: Vec<Entry>, flags: &Flags) -> Result<Option<Self>> {
        let (mut entries, mut parts): (Vec<_>, Vec<_>) =
            data_files::open_parts(entries, flags)?.into_iter().unzip();
        if parts.is_empty() {
            return Ok(None);
        }
        for (entry, part) in entries.iter_mut().zip(&parts) {
            // Some writers keep the keys in the files too.
            entry.keys.retain(|(name, _)| part.schema.index_of(name).is_err());
        }
        let names_of = |entry: &Entry| Vec::from_iter(entry.keys.iter().map(|it| it.0.clone()));
        let key_names = names_of(&entries[0]);
        for (entry, part) in entries.iter().zip(&parts) {
            let names = names_of(entry);
            let cause = if part.is_csv() != parts[0].is_csv() {
                "CSV can't be mixed with Arrow or Parquet".to_owned()
            } else if names != key_names {
                format!("its folders have the keys {names:?}, not {key_names:?}")
            } else {
                continue;
            };
            return Err(Failure::new(cause).context(&part.context));
        }

        let files = Vec::from_iter(parts.iter().map(|part| &part.schema));
        let columns = union::all_columns(files.iter().copied());
        let width = columns.len() + key_names.len();
        let metadata =
            metadata::of_files(&files, files.iter().all(|it| it.fields().len() == width));
        let recorded = |name: &String| metadata::recorded_type(files[0], name);
        let key_types = Vec::from_iter(key_names.iter().map(recorded));
        for (key, recorded) in key_types.iter().enumerate() {
            resolve_null_word(&mut entries, key, recorded.as_ref());
        }
        let first_width = files[0].fields().len();
        for (part, entry) in parts.iter_mut().zip(entries) {
            part.align(&columns, first_width, entry.keys.into_iter().map(|it| it.1).collect())?;
        }
        let keys = key_names.iter().map(|name| Field::new(name, DataType::Utf8, true).into());
        let fields = Vec::from_iter(columns.into_iter().chain(keys));
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        Ok(Some(Self { parts, schema, key_types, flags: flags.csv.clone() }))
    }

    /// The source's columns. Those of CSV and of folders' names are all text until they are scanned.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// In any letter case.
    fn has_column(&self, name: &str) -> bool {
        let mut names = self.schema.fields().iter().map(|field| field.name().to_lowercase());
        names.any(|own| own == name.to_lowercase())
    }

    fn contexts(&self) -> Vec<String> {
        self.parts.iter().map(|part| part.context.clone()).collect()
    }

    fn scan(self, request: Request, columns: Vec<Column>, bar: &ProgressBar) -> Result<Scan> {
        let contexts = self.contexts();
        let compared = request.used.keys().filter(|&&position| request.is_compared(position));
        let compared = Vec::from_iter(compared.map(|&at| self.schema.field(at).name().clone()));
        let bar = bar.clone();
        let open = move |part: usize| self.parts[part].scan(&request, &columns, &bar);
        union::concatenate(contexts, &compared, open)
    }

    /// Every file must have the columns that the statement names.
    fn require_columns(&self, request: &Request) -> Result<()> {
        let first = &self.parts[0];
        for &position in request.used.keys().chain(&request.passed) {
            let differs = |part: &&Part| part.has_column(position) != first.has_column(position);
            let Some(part) = self.parts.iter().find(differs) else { continue };
            let name = self.schema.field(position).name();
            let cause = match first.has_column(position) {
                true => format!("it lacks the column `{name}`, which the first file has"),
                false => format!("it has a column `{name}`, which the first file lacks"),
            };
            let advice = "a statement may name only the columns that all files have";
            return Err(Failure::new(format!("{cause}; {advice}")).context(&part.context));
        }
        Ok(())
    }

    fn survey(&self, request: &Request, bar: &ProgressBar) -> Result<Survey<'_>> {
        let first_key = self.schema.fields().len() - self.key_types.len();
        let first_untyped = if self.parts[0].is_csv() { 0 } else { first_key };
        let mut survey = Survey::new(&self.schema, first_untyped, request, &self.flags);
        for (position, recorded) in (first_key..).zip(&self.key_types) {
            let values = self.parts.iter().map(|part| part.keys[position - first_key].as_deref());
            survey.add_folder_key(position, values, recorded.clone());
        }
        for (number, part) in self.parts.iter().enumerate() {
            part.survey(number, &mut survey, bar)?;
        }
        Ok(survey)
    }
}

/// A `--text` or a `--float` that names none of the columns of the sources that are CSV, as it was typed.
pub fn unknown_column_flag(sources: &[Source], flags: &CsvFlags) -> Option<String> {
    let csv = Vec::from_iter(sources.iter().filter(|source| source.parts[0].is_csv()));
    let flags = [("--text", &flags.text), ("--float", &flags.float)];
    flags.into_iter().filter(|_| !csv.is_empty()).find_map(|(flag, columns)| {
        let unknown = columns.iter().find(|column| !csv.iter().any(|it| it.has_column(column)))?;
        Some(format!("{flag} '{unknown}'"))
    })
}

/// The batches of each of a statement's sources, and the casts of those columns that are needed in another
/// type than they have there. All are surveyed first, since the keys of a window join are read alike.
pub fn scan_all(
    sources: Vec<Source>,
    requests: Vec<Request>,
    bar: &ProgressBar,
) -> Result<(Vec<Scan>, Casts)> {
    let mut tables = Vec::new();
    for (source, request) in sources.iter().zip(&requests) {
        source.require_columns(request)?;
        tables.push(Surveyed {
            survey: source.survey(request, bar)?,
            request,
            contexts: source.contexts(),
        });
    }
    let Plan { columns, casts, warnings } = Plan::new(&tables)?;
    warnings.iter().for_each(|warning| bar.suspend(|| warn(warning)));
    drop(tables);
    let each = sources.into_iter().zip(requests).zip(columns);
    let scans = each.map(|((source, request), columns)| source.scan(request, columns, bar));
    Ok((scans.collect::<Result<_>>()?, casts))
}

/// Makes `NULL` a null, unless the key's nulls are spelled otherwise or it is known to be text.
fn resolve_null_word(entries: &mut [Entry], key: usize, recorded: Option<&DataType>) {
    let has_nulls = entries.iter().any(|entry| entry.keys[key].1.is_none());
    if !has_nulls && recorded != Some(&DataType::Utf8) {
        for entry in entries {
            entry.keys[key].1.take_if(|value| value == OLD_NULL_KEY);
        }
    }
}
