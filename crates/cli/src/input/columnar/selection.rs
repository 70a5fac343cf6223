//! The columns that are read from a file with types of its own.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_schema::{DataType, SchemaRef};
use windrow::sql::Usage;

use crate::failure::{Failure, Result};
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
    let mut ordered = Vec::from_iter(ordered.map(|&(position, place)| OrderedColumn {
        place,
        is_compared:
            request.used.get(&position).is_some_and(|uses| uses.all.last() >= Some(&Usage::Order)),
        categories: None,
    }));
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
    /// Whether a window puts its values in order.
    is_compared: bool,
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
            _ => {
                if self.is_compared {
                    check_categories(column.values())
                        .map_err(|failure| failure.in_column(schema.field(self.place).name()))?;
                }
                self.categories = Some(column.values().clone());
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}

/// Windows order a dictionary by its values, which is wrong if its own order is another.
fn check_categories(categories: &ArrayRef) -> Result<()> {
    let is_ascending = match categories.data_type() {
        DataType::Boolean => categories.as_boolean().iter().flatten().is_sorted(),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) | DataType::Duration(_) => {
            is_ascending_number(&cast(categories, &DataType::Int64)?)?
        }
        number if number.is_numeric() => is_ascending_number(categories)?,
        _ => cast(categories, &DataType::LargeBinary)
            .is_ok_and(|texts| texts.as_binary::<i64>().iter().flatten().is_sorted()),
    };
    if is_ascending {
        return Ok(());
    }
    Err(Failure::new(
        "its ordered categories have an order of their own, but a window would order them by their \
         values; order by a column of their codes, or store them unordered",
    ))
}

fn is_ascending_number(numbers: &ArrayRef) -> Result<bool> {
    Ok(cast(numbers, &DataType::Float64)?
        .as_primitive::<Float64Type>()
        .iter()
        .flatten()
        .is_sorted())
}
