//! The columns that are read from a file with types of its own.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use crate::failure::Result;
use crate::input::scan::{Request, Scan};

/// The positions to read, in the file's order.
pub fn projection(request: &Request) -> Vec<usize> {
    let positions: BTreeSet<_> = request.used.keys().chain(&request.passed).copied().collect();
    positions.into_iter().collect()
}

/// The scan of batches that hold the request's [`projection`].
pub fn scan(
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>> + 'static,
    request: &Request,
) -> Scan {
    let places = Vec::from_iter(projection(request).into_iter().zip(0..));
    let passed = places.iter().copied().filter(|(position, _)| request.passed.contains(position));
    let ordered =
        places.iter().filter(|(_, place)| schema.field(*place).dict_is_ordered() == Some(true));
    let mut ordered =
        Vec::from_iter(ordered.map(|&(_, place)| OrderedColumn { place, categories: None }));
    let batches = batches
        .map(move |batch| ordered.iter_mut().try_fold(batch?, |batch, column| column.admit(batch)));
    Scan {
        schema,
        batches: Box::new(batches),
        passed: passed.collect(),
        has_fixed_dictionaries: false,
    }
}

/// A dictionary column whose order of categories means something.
struct OrderedColumn {
    place: usize,
    /// Those of the last batch.
    categories: Option<ArrayRef>,
}

impl OrderedColumn {
    /// Has batches with equal categories share them. QUALIFY drops the unused entries of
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
