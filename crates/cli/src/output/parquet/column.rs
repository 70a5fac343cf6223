//! One column of the result, through all row groups.

use std::fs::File;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, FieldRef};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::categories::Categories;
use crate::failure::Result;
use crate::retype::leaves;

pub struct Column {
    field: FieldRef,
    /// Its type in the input, whose dictionary keys may be narrower.
    declared: Option<DataType>,
    leaves: usize,
    /// The dictionary of the last rows, and the entries of all dictionaries so far.
    dictionary: Option<ArrayRef>,
    entries: usize,
    encoding: Encoding,
}

enum Encoding {
    /// One encoder for each leaf.
    Usual(Vec<ArrowColumnWriter>),
    Ordered(Box<Categories>),
}

impl Column {
    pub fn new(field: &FieldRef, declared: Option<&DataType>) -> Self {
        Self {
            field: field.clone(),
            declared: declared.cloned(),
            leaves: leaves(field).len(),
            dictionary: None,
            entries: 0,
            encoding: Encoding::Usual(Vec::new()),
        }
    }

    /// Starts a row group, and takes the encoders of its own leaves.
    pub fn begin(&mut self, encoders: &mut impl Iterator<Item = ArrowColumnWriter>) {
        let own = encoders.take(self.leaves).collect();
        self.encoding = match Categories::new(&self.field) {
            Some(categories) => Encoding::Ordered(Box::new(categories)),
            None => Encoding::Usual(own),
        };
    }

    /// Whether these rows may join the row group, which has one order of categories.
    pub fn can_add(&self, array: &ArrayRef) -> bool {
        matches!(self.encoding, Encoding::Usual(_)) || self.new_dictionary(array).is_none()
    }

    pub fn add(&mut self, array: &ArrayRef) -> Result<()> {
        if let Some(dictionary) = self.new_dictionary(array) {
            self.entries += dictionary.len();
            self.dictionary = Some(dictionary.clone());
        }
        let mut add = || -> Result<()> {
            match &mut self.encoding {
                Encoding::Ordered(categories) => categories.add(array),
                Encoding::Usual(encoders) => {
                    let mut leaves = encoders.iter_mut().zip(compute_leaves(&self.field, array)?);
                    Ok(leaves.try_for_each(|(encoder, leaf)| encoder.write(&leaf))?)
                }
            }
        };
        add().map_err(|failure| failure.in_column(self.field.name()))
    }

    fn new_dictionary<'a>(&self, array: &'a ArrayRef) -> Option<&'a ArrayRef> {
        let values = array.as_any_dictionary_opt()?.values();
        let is_same = |last: &ArrayRef| last.to_data().ptr_eq(&values.to_data()) || last == values;
        (!self.dictionary.as_ref().is_some_and(is_same)).then_some(values)
    }

    pub fn bytes(&self) -> usize {
        match &self.encoding {
            Encoding::Usual(encoders) => encoders.iter().map(ArrowColumnWriter::memory_size).sum(),
            Encoding::Ordered(categories) => categories.bytes(),
        }
    }

    /// Writes its part of the row group, and takes the descriptions of its own leaves.
    pub fn end(
        &mut self,
        stored: &mut impl Iterator<Item = ColumnDescPtr>,
        group: &mut SerializedRowGroupWriter<File>,
    ) -> Result<()> {
        let stored = Vec::from_iter(stored.take(self.leaves));
        match std::mem::replace(&mut self.encoding, Encoding::Usual(Vec::new())) {
            Encoding::Ordered(categories) => categories.append_to(group, &stored[0]),
            Encoding::Usual(encoders) => Ok(encoders
                .into_iter()
                .try_for_each(|it| it.close()?.append_to_row_group(group))?),
        }
    }

    /// The field with the input's dictionary keys, if those can number all that was written.
    pub fn with_declared_keys(&self, field: &Field) -> Field {
        let (Some(DataType::Dictionary(keys, _)), DataType::Dictionary(_, values)) =
            (&self.declared, field.data_type())
        else {
            return field.clone();
        };
        let bits = 8 * keys.primitive_width().unwrap_or(0) - usize::from(keys.is_signed_integer());
        if (self.entries as u128) >> bits > 0 {
            return field.clone();
        }
        field.clone().with_data_type(DataType::Dictionary(keys.clone(), values.clone()))
    }
}
