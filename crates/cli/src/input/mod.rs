//! A statement's source: a file, a pipe, or many files, read a batch at a time.

mod columnar;
mod content;
mod csv;
mod infer;
mod listing;
mod part;
mod scan;
mod union;

use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indicatif::ProgressBar;

pub use self::scan::{Aliases, Request, Scan, uses_of};
use crate::failure::{Failure, Result, warn};
use crate::flags::{CsvFlags, Flags};
use crate::format::{Format, UNKNOWN_EXTENSION};
use content::{Content, Kind};
use infer::{Plan, Survey};
use listing::Entry;
use part::Part;

/// Files whose columns are known.
pub struct Source {
    /// At least one.
    parts: Vec<Part>,
    schema: SchemaRef,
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
        Ok(Self { schema: part.schema.clone(), parts: vec![part], flags: flags.csv.clone() })
    }

    fn of_many(entries: Vec<Entry>, flags: &Flags) -> Result<Option<Self>> {
        let mut source: Option<Self> = None;
        let mut key_names = Vec::new();
        for (Entry { path, mut keys }, content, format) in data_files(entries, flags)? {
            let in_context = |failure: Failure| failure.context(part::context(&path));
            let mut part = Part::open(&path, content, format, flags).map_err(in_context)?;
            // Some writers keep the keys in the files too.
            keys.retain(|(name, _)| part.schema.index_of(name).is_err());
            let (names, values): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
            let source = source.get_or_insert_with(|| {
                key_names.clone_from(&names);
                let schema = with_text_columns(&part.schema, &names);
                Self { parts: Vec::new(), schema, flags: flags.csv.clone() }
            });
            let first = source.parts.first().unwrap_or(&part);
            let first_schema = first.schema.clone();
            if first.is_csv() != part.is_csv() {
                return Err(in_context(Failure::new("CSV can't be mixed with Arrow or Parquet")));
            }
            if names != key_names {
                let cause = format!("its folders have the keys {names:?}, not {key_names:?}");
                return Err(in_context(Failure::new(cause)));
            }
            part.align(&first_schema, values).map_err(in_context)?;
            source.parts.push(part);
        }
        Ok(source)
    }

    /// The source's columns. Those of CSV and of folders' names are all text until they are scanned.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// A `--text` that names none of the columns of CSV.
    pub fn unknown_text_column(&self) -> Option<&str> {
        let names = Vec::from_iter(self.schema.fields().iter().map(|it| it.name().to_lowercase()));
        let is_unknown = |text: &&String| !names.contains(&text.to_lowercase());
        Some(self.flags.text.iter().filter(|_| self.parts[0].is_csv()).find(is_unknown)?)
    }

    pub fn scan(self, request: Request, bar: &ProgressBar) -> Result<(Scan, Aliases)> {
        let Plan { columns, aliases, warnings } = self.survey(&request, bar)?;
        warnings.iter().for_each(|warning| bar.suspend(|| warn(warning)));
        let contexts = Vec::from_iter(self.parts.iter().map(|part| part.context.clone()));
        let bar = bar.clone();
        let open = move |part: usize| self.parts[part].scan(&request, &columns, &bar);
        Ok((union::concatenate(&contexts, open)?, aliases))
    }

    fn survey(&self, request: &Request, bar: &ProgressBar) -> Result<Plan> {
        let first = &self.parts[0];
        let typed = if first.is_csv() { 0 } else { first.schema.fields().len() };
        let untyped = typed..self.schema.fields().len();
        let mut survey = Survey::new(&self.schema, untyped, request, &self.flags);
        for (number, part) in self.parts.iter().enumerate() {
            part.survey(number, &mut survey, bar)?;
        }
        survey.finish().map_err(|it| it.failure.context(&self.parts[it.part].context))
    }
}

/// Leaves out, with a warning, the files that are no tables, such as a README.
fn data_files(entries: Vec<Entry>, flags: &Flags) -> Result<Vec<(Entry, Content, Format)>> {
    let mut files = Vec::new();
    for entry in entries {
        let in_context = |failure: Failure| failure.context(part::context(&entry.path));
        let content = Content::open(&entry.path, flags).map_err(in_context)?;
        let kind = content.kind(&entry.path).map_err(in_context)?;
        files.push((entry, content, kind));
    }
    let has_tables = files.iter().any(|(_, _, kind)| matches!(kind, Kind::Table(_)));
    let mut kept = Vec::new();
    for (entry, content, kind) in files {
        let format = match kind {
            Kind::Table(format) => Some(format),
            Kind::Text => (!has_tables).then_some(Format::Csv(b',')),
            Kind::Other => None,
        };
        match format {
            // Spark writes an empty file for a part without rows.
            Some(Format::Csv(_)) if content.is_empty()? => {}
            Some(format) => kept.push((entry, content, format)),
            None => {
                warn(format_args!("'{}' is skipped: {UNKNOWN_EXTENSION}", entry.path.display()))
            }
        }
    }
    Ok(kept)
}

fn with_text_columns(schema: &Schema, names: &[String]) -> SchemaRef {
    let added = names.iter().map(|name| Field::new(name, DataType::Utf8, true).into());
    let fields = Vec::from_iter(schema.fields().iter().cloned().chain(added));
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}
