//! The scan of a file with types of its own, whose batches share their ordered categories.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use crate::failure::Result;
use crate::input::scan::Scan;

pub fn scan(
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> Scan {
    let places = 0..schema.fields().len();
    let ordered = places.filter(|&place| schema.field(place).dict_is_ordered() == Some(true));
    let mut ordered =
        Vec::from_iter(ordered.map(|place| OrderedColumn { place, categories: None }));
    let batches = batches
        .map(move |batch| ordered.iter_mut().try_fold(batch?, |batch, column| column.admit(batch)));
    Scan { schema, batches: Box::new(batches), has_fixed_dictionaries: false }
}

/// A dictionary column whose order of categories means something.
struct OrderedColumn {
    place: usize,
    /// Those of the last batch.
    categories: Option<ArrayRef>,
}

impl OrderedColumn {
    /// Has batches with equal categories share them. A row filter drops the unused entries of
    /// dictionaries that differ, and their order with them.
    fn admit(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let (schema, mut columns, _) = batch.into_parts();
        let column = columns[self.place].as_any_dictionary();
        match &self.categories {
            Some(known) if known == column.values() => {
                columns[self.place] = column.with_values(known.clone());
            }
            _ => self.categories = Some(column.values().clone()),
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}
