//! Gives each ordered dictionary all the categories that its column has had so far.
//!
//! Kept rows hold the ranks of categories, so a rank must mean the same in every batch. Since each batch
//! then lists them all, nothing after this has to remember any.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, FieldRef, Schema};

use super::waiting::dictionary_of;
use crate::columns::row_store::{load_columns, save_columns};
use crate::kernels::keyed::{Decoder, Encoder};
use crate::keys::categories::Categories;
use crate::spec::{Error, Result, cast_strictly};

pub struct InputCategories {
    columns: Vec<OrderedColumn>,
}

struct OrderedColumn {
    position: usize,
    field: FieldRef,
    code_type: DataType,
    categories: Categories,
    committed: ArrayRef,
}

impl InputCategories {
    /// For those of these columns that are ordered dictionaries.
    pub fn new(schema: &Schema, positions: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut columns = Vec::new();
        for position in positions {
            let field = schema.fields()[position].clone();
            if let (DataType::Dictionary(codes, entries), Some(true)) =
                (field.data_type(), field.dict_is_ordered())
            {
                let categories = Categories::new(entries, false)
                    .map_err(|error| error.in_column(field.name()))?;
                let committed = categories.values().clone();
                columns.push(OrderedColumn {
                    position,
                    code_type: (**codes).clone(),
                    field,
                    categories,
                    committed,
                });
            }
        }
        Ok(Self { columns })
    }

    pub fn complete(&mut self, columns: &mut [ArrayRef]) -> Result<()> {
        for OrderedColumn { position, field, code_type, categories, .. } in &mut self.columns {
            let mut completed = || {
                let codes = cast_strictly(&categories.rank_rows(&columns[*position])?, code_type)?;
                dictionary_of(field.data_type(), &codes, categories.values())
            };
            columns[*position] = completed().map_err(|error| error.in_column(field.name()))?;
        }
        Ok(())
    }

    pub fn end_transaction(&mut self, is_committed: bool) {
        for OrderedColumn { categories, committed, .. } in &mut self.columns {
            if is_committed {
                *committed = categories.values().clone();
            } else {
                categories.truncate(committed.len());
            }
        }
    }

    pub fn save(&self, out: &mut Encoder) -> Result<()> {
        let mut all = self.columns.iter().map(|column| column.categories.values());
        all.try_for_each(|values| save_columns(vec![values.clone()], values.len(), out))
    }

    /// The saved categories and its own must be the same as far as both go.
    pub fn load(&mut self, input: &mut Decoder) -> Result<()> {
        for OrderedColumn { field, categories, .. } in &mut self.columns {
            let values = load_columns(&[categories.values().data_type().clone()], None, input)?;
            let ranks = categories
                .rank_entries(&values[0])
                .map_err(|error| error.in_column(field.name()))?;
            if !ranks.as_primitive::<UInt32Type>().iter().eq((0..ranks.len() as u32).map(Some)) {
                let cause = "the states have different ordered categories";
                return Err(Error::invalid_data(cause).in_column(field.name()));
            }
        }
        Ok(())
    }
}
