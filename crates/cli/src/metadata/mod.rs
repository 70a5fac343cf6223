//! Key-value metadata, which is kept only as far as it stays true.

mod geo;
mod pandas;

use std::collections::HashMap;

use arrow_schema::{Schema, SchemaRef};
use serde_json::Value;

pub use pandas::recorded_type;

type Metadata = HashMap<String, String>;

/// Each describes all of a file's columns, and a reader that finds it trusts it over the file.
const WHOLE_SCHEMAS: [&str; 7] = [
    "org.apache.spark.sql.parquet.row.metadata",
    "parquet.avro.schema",
    "avro.schema",
    "iceberg.schema",
    "parquet.proto.descriptor",
    "huggingface",
    "r",
];

/// How a result differs from its source.
pub struct Change<'a> {
    pub source: &'a Schema,
    pub result: &'a Schema,
    /// For each of the result's columns, its position in the source, unless it is computed.
    pub origins: Vec<Option<usize>>,
    pub may_drop_rows: bool,
}

impl Change<'_> {
    /// Each column's name in the result, and in the source unless it is computed.
    fn names(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let origins = self.origins.iter().map(|at| Some(self.source.field((*at)?).name().as_str()));
        self.result.fields().iter().map(|field| field.name().as_str()).zip(origins)
    }

    /// Whether the result has the source's column of this name, under this name.
    fn keeps(&self, name: &str) -> bool {
        self.names().any(|names| names == (name, Some(name)))
    }

    fn keeps_all_columns(&self) -> bool {
        self.origins.iter().copied().eq((0..self.source.fields().len()).map(Some))
            && self.names().all(|(name, origin)| origin == Some(name))
    }
}

/// What holds for several files together. `has_own_columns` says that each has all of the source's.
pub fn of_files(files: &[&SchemaRef], has_own_columns: bool) -> Metadata {
    let merge = |key: &String| {
        let texts =
            files.iter().map(|file| file.metadata().get(key)).collect::<Option<Vec<_>>>()?;
        let others =
            || texts[1..].iter().map(|text| serde_json::from_str(text).unwrap_or_default());
        match key.as_str() {
            key if WHOLE_SCHEMAS.contains(&key) && !has_own_columns => None,
            pandas::KEY if lists_columns(texts[0]) => {
                edited(texts[0], |first| others().try_for_each(|it| pandas::merge(first, it)))
            }
            geo::KEY if lists_columns(texts[0]) => {
                edited(texts[0], |first| others().try_for_each(|it| geo::merge(first, it)))
            }
            _ => texts.iter().all(|text| *text == texts[0]).then(|| texts[0].clone()),
        }
    };
    let keys = files.first().into_iter().flat_map(|file| file.metadata().keys());
    keys.filter_map(|key| Some((key.clone(), merge(key)?))).collect()
}

/// What holds for a result.
pub fn of_result(change: &Change) -> Metadata {
    let entries = change.source.metadata().iter().filter_map(|(key, text)| {
        let text = match key.as_str() {
            key if WHOLE_SCHEMAS.contains(&key) && !change.keeps_all_columns() => None,
            pandas::KEY if lists_columns(text) => {
                edited(text, |pandas| pandas::update(pandas, change))
            }
            geo::KEY if lists_columns(text) => edited(text, |geo| geo::update(geo, change)),
            _ => Some(text.clone()),
        };
        Some((key.clone(), text?))
    });
    entries.collect()
}

/// Text in another form says nothing of columns, and is like that of any other key.
fn lists_columns(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|json| json.get("columns").is_some())
}

/// JSON after an edit, and spelled as before if that changes nothing. Nothing, if the edit gives up.
fn edited(text: &str, edit: impl FnOnce(&mut Value) -> Option<()>) -> Option<String> {
    let before: Value = serde_json::from_str(text).ok()?;
    let mut after = before.clone();
    edit(&mut after)?;
    Some(if after == before { text.to_owned() } else { after.to_string() })
}
