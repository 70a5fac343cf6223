//! Makes windows compare ordered dictionaries in the order of their categories.
//!
//! Kernels see only decoded values. So each such column that a window compares gets a column of
//! ranks after the input's own, and the window reads that instead:
//!
//! ```text
//! categories: low, mid, high      risk   ranks     max(ranks)   decoded
//!                                 mid    1         2            high
//!                                 high   2         2            high
//! ```

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

use super::signature::{Param, Returns};
use super::{CheckedCall, Operand, Options, OrderKey, Source};

/// The ordered dictionary columns that some windows compare.
#[derive(Clone, Debug)]
pub(crate) struct RankedColumns {
    input: SchemaRef,
    /// In the order in which their rank columns are appended.
    pub columns: Vec<RankedColumn>,
}

#[derive(Clone, Debug)]
pub(crate) struct RankedColumn {
    /// Its position in the input.
    pub index: usize,
    pub name: String,
    pub value_type: DataType,
    /// The first window that compares it, for errors.
    pub window: Option<String>,
    /// Whether a window measures distances between its values, so that they must ascend.
    pub is_measured: bool,
}

/// How to turn a call's results from ranks back into values.
#[derive(Clone, Debug)]
pub(crate) struct RankedResult {
    /// A position in [`RankedColumns::columns`].
    pub column: usize,
    pub decoded_type: DataType,
}

impl RankedColumns {
    pub fn new(input: SchemaRef) -> Self {
        Self { input, columns: Vec::new() }
    }

    pub fn input(&self) -> &SchemaRef {
        &self.input
    }

    /// The schema with a field for each column of ranks.
    pub fn extend(&self, schema: &SchemaRef) -> SchemaRef {
        if self.columns.is_empty() {
            return schema.clone();
        }
        let ranks = self.columns.iter().map(|it| Field::new(&it.name, DataType::UInt32, true));
        with_fields(schema, ranks.map(FieldRef::from))
    }

    /// The position of the input column that an operand reads, itself or through its ranks.
    pub fn input_index(&self, operand: &Operand) -> Option<usize> {
        let index = operand.index()?;
        let ranked = index.checked_sub(self.input.fields().len());
        Some(ranked.map_or(index, |column| self.columns[column].index))
    }

    /// Rewrites order keys on ordered dictionaries to read their rank columns. If distances are
    /// `measured` along the first key, a numeric or temporal key keeps its values; other categories
    /// are a distance of 1 apart.
    pub fn rank_keys(&mut self, keys: &mut [OrderKey], measured: bool, window: Option<&str>) {
        for (position, key) in keys.iter_mut().enumerate() {
            let Some(column) = self.add(&key.operand, window) else { continue };
            let value_type = &key.operand.data_type;
            if measured && position == 0 && (value_type.is_numeric() || value_type.is_temporal()) {
                self.columns[column].is_measured = true;
            } else {
                key.operand = self.ranks(column);
            }
        }
    }

    /// Rewrites the arguments and keys that a call compares by order to read their rank columns.
    pub fn rank_call(&mut self, call: &mut CheckedCall, options: &Options, window: Option<&str>) {
        let Some(signature) = call.function().map(|function| function.signature()) else { return };
        let is_list =
            matches!(signature.returns, Returns::List | Returns::ListOrEmpty | Returns::Text);
        // Distinct values are listed in ascending order.
        let lists_distinct = (is_list && call.distinct) || signature.returns == Returns::Histogram;
        if lists_distinct && call.order_by.is_empty() && self.is_ordered(&call.args[0]) {
            let nulls_first = options.null_order.nulls_first(false);
            let operand = call.args[0].clone();
            call.order_by.push(OrderKey { operand, descending: false, nulls_first });
        }
        let measured = call.measures_own_key();
        self.rank_keys(&mut call.order_by, measured, window);

        for position in (0..call.args.len()).filter(|&at| signature.params[at] == Param::Ordered) {
            let Some(column) = self.add(&call.args[position], window) else { continue };
            call.args[position] = self.ranks(column);
            if position == 0 && signature.returns == Returns::Value {
                let rank_type = match call.lists_results() {
                    true => DataType::new_list(DataType::UInt32, true),
                    false => DataType::UInt32,
                };
                let decoded_type = std::mem::replace(&mut call.result_type, rank_type);
                call.ranked_result = Some(RankedResult { column, decoded_type });
            }
        }
    }

    fn is_ordered(&self, operand: &Operand) -> bool {
        operand.index().is_some_and(|index| self.input.field(index).dict_is_ordered() == Some(true))
    }

    /// The operand's position in `columns`, if it is an ordered dictionary.
    fn add(&mut self, operand: &Operand, window: Option<&str>) -> Option<usize> {
        let index = operand.index().filter(|_| self.is_ordered(operand))?;
        let known = self.columns.iter().position(|column| column.index == index);
        Some(known.unwrap_or_else(|| {
            self.columns.push(RankedColumn {
                index,
                name: self.input.field(index).name().clone(),
                value_type: operand.data_type.clone(),
                window: window.map(str::to_owned),
                is_measured: false,
            });
            self.columns.len() - 1
        }))
    }

    fn ranks(&self, column: usize) -> Operand {
        let index = self.input.fields().len() + column;
        let source = Source::Column { index, name: self.columns[column].name.clone() };
        Operand { source, data_type: DataType::UInt32 }
    }
}

/// The schema with more fields after its own.
pub(crate) fn with_fields(schema: &Schema, more: impl Iterator<Item = FieldRef>) -> SchemaRef {
    let fields: Fields = schema.fields().iter().cloned().chain(more).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}
