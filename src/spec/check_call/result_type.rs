//! Finds the type of a call's result, and checks one that the caller asks for.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Schema};

use super::CheckedCall;
use crate::spec::check_args::unify_default;
use crate::spec::signature::{Param, Returns};
use crate::spec::types::{
    avg_type, difference_type, histogram_type, interpolated_type, is_text, sum_type,
};
use crate::spec::{Error, Function, Operand, Options, RankTies, RankType, Result, decimal_parts};

impl CheckedCall {
    pub(super) fn find_result(&mut self, function: Function, options: &Options) -> Result<()> {
        let signature = function.signature();
        let first = self.args.first().map_or(DataType::Null, |arg| arg.data_type.clone());
        let default = signature.params.iter().position(|&param| param == Param::Default);
        self.result_type = match signature.returns {
            Returns::Rank if self.as_fraction || self.ties == RankTies::Average => {
                DataType::Float64
            }
            Returns::Rank => match options.rank_type {
                RankType::Int32 => DataType::Int32,
                RankType::Int64 => DataType::Int64,
                RankType::UInt64 => DataType::UInt64,
            },
            Returns::Share | Returns::Float64 => DataType::Float64,
            Returns::Count | Returns::Int64 => DataType::Int64,
            Returns::Boolean => DataType::Boolean,
            Returns::Value => match default.and_then(|position| self.args.get_mut(position)) {
                Some(default) => unify_default(&first, default)?,
                None => first,
            },
            Returns::Sum => sum_type(&first, options),
            Returns::Average => avg_type(&first, options),
            Returns::Interpolated => interpolated_type(&first),
            Returns::Difference => difference_type(&first),
            Returns::Distance if first.is_temporal() => difference_type(&first),
            Returns::Distance => DataType::Float64,
            Returns::Text if is_text(&first) => first,
            Returns::Text => DataType::Utf8,
            Returns::List | Returns::ListOrEmpty => {
                DataType::List(Arc::new(Field::new_list_field(first, true)))
            }
            Returns::Histogram => histogram_type(first),
        };
        if self.lists_results() {
            self.result_type = DataType::new_list(self.result_type.clone(), true);
        }
        self.nullable = match signature.returns {
            _ if self.min_count > 0 => true,
            // A frame may be empty, or the current row's key null.
            Returns::Rank | Returns::Share if self.uses_frame() => true,
            Returns::Rank => self.args.iter().any(|arg| !arg.is_never_null()),
            Returns::Share | Returns::Count | Returns::ListOrEmpty => false,
            Returns::Float64
            | Returns::Int64
            | Returns::Histogram
            | Returns::Boolean
            | Returns::Value
            | Returns::Sum
            | Returns::Average
            | Returns::Interpolated
            | Returns::Difference
            | Returns::Distance
            | Returns::Text
            | Returns::List => true,
        };
        Ok(())
    }

    /// A result that copies or lists a column's values keeps that column's extension type.
    pub(super) fn keep_extension(&mut self, schema: &Schema) {
        let Some(index) = self.args.first().and_then(Operand::index) else { return };
        let field = schema.field(index);
        let entry = |key: &str| Some((key.to_owned(), field.metadata().get(key)?.clone()));
        let keys = [EXTENSION_TYPE_NAME_KEY, EXTENSION_TYPE_METADATA_KEY];
        let extension: HashMap<_, _> = keys.into_iter().filter_map(entry).collect();
        match (self.returns(), &self.result_type) {
            (Some(Returns::Value), result) if result == field.data_type() => {
                self.extension = extension;
            }
            (Some(Returns::List | Returns::ListOrEmpty), DataType::List(item))
                if item.data_type() == field.data_type() =>
            {
                let item = item.as_ref().clone().with_metadata(extension);
                self.result_type = DataType::List(Arc::new(item));
            }
            _ => {}
        }
    }

    pub(super) fn check_returning(&mut self, wanted: &DataType) -> Result<()> {
        let input = self.args.first().and_then(|arg| decimal_parts(&arg.data_type));
        let max_digits = match wanted.primitive_width() {
            Some(4) => 9,
            Some(8) => 18,
            Some(16) => 38,
            _ => 76,
        };
        let output =
            decimal_parts(wanted).filter(|&(p, s)| (1..=max_digits).contains(&p) && s <= p);
        let fits = match (self.returns(), input, output) {
            (Some(Returns::Sum), Some((_, from)), Some((_, to))) => to == from,
            (Some(Returns::Average), Some((_, from)), Some((_, to))) => {
                (0..=38).contains(&(to - from))
            }
            _ => *wanted == self.result_type,
        };
        if !fits {
            let cause = format!("this call to {} can't return {wanted}", self.callee);
            return Err(self.with_column(Error::invalid_window(cause)));
        }
        self.result_type = wanted.clone();
        Ok(())
    }
}
