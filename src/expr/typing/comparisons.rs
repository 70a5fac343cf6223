//! Comparisons, between any types of one kind.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DECIMAL256_MAX_PRECISION, DataType};

use super::times::TimeKind;
use crate::expr::graph::{Graph, NodeId};
use crate::expr::kernels::{Comparison, Kernel, MAX_EXACT_INTEGER};
use crate::spec::{Error, Result, type_name};

impl Graph {
    /// Ordered categories compare by their order, as they do in windows.
    pub(super) fn compare(&mut self, test: Comparison, a: NodeId, b: NodeId) -> Result<NodeId> {
        let categories = [a, b].map(|id| self.nodes()[id].categories);
        let has_null = [a, b].iter().any(|&id| self.type_of(id).is_null());
        let Some(column) =
            categories[0].or(categories[1]).filter(|_| test != Comparison::Equal && !has_null)
        else {
            return self.compare_values(test, a, b);
        };
        let value_type = self.type_of(column);
        let mut ranks = [a, b];
        for (id, categories) in ranks.iter_mut().zip(categories) {
            let is_alike = categories
                .is_some_and(|other| other == column || self.type_of(other) == value_type);
            let literal = self.parsed_like(*id, &value_type)?;
            let value = if is_alike { Some(*id) } else { self.adapted(literal, &value_type)? };
            let cause = "ordered categories compare only with such categories, or with a literal that is one";
            let value = value.ok_or_else(|| Error::invalid_window(cause))?;
            *id = self.apply(Kernel::CategoryRank(column), &[value], DataType::UInt32)?;
        }
        self.apply(Kernel::Compare(test), &ranks, DataType::Boolean)
    }

    pub(super) fn compare_values(
        &mut self,
        test: Comparison,
        a: NodeId,
        b: NodeId,
    ) -> Result<NodeId> {
        if self.type_of(a).is_null() || self.type_of(b).is_null() {
            return self.null(&DataType::Boolean);
        }
        let a = self.parsed_like(a, &self.type_of(b))?;
        let b = self.parsed_like(b, &self.type_of(a))?;
        let [a, b] = self.in_one_type(a, b)?.ok_or_else(|| {
            let [left, right] = [a, b].map(|id| type_name(&self.type_of(id)));
            Error::invalid_window(format!("{left} can't be compared with {right}"))
        })?;
        let data_type = self.type_of(a);
        if !RowConverter::supports_fields(&[SortField::new(data_type.clone())]) {
            return Err(Error::invalid_window(format!(
                "values of {} have no order",
                type_name(&data_type)
            )));
        }
        self.apply(Kernel::Compare(test), &[a, b], DataType::Boolean)
    }

    /// A literal takes the other's type where it can, so that no column is converted.
    fn in_one_type(&mut self, a: NodeId, b: NodeId) -> Result<Option<[NodeId; 2]>> {
        let kinds = [a, b].map(|id| TimeKind::of(&self.type_of(id)));
        let are_times = kinds[0].is_some() && kinds[0] == kinds[1];
        let [a, b] = if are_times { self.with_like_zones(a, b)? } else { [a, b] };
        let [left, right] = [a, b].map(|id| self.type_of(id));
        if left == right {
            return Ok(Some([a, b]));
        }
        if let Some(b) = self.compared_as(b, a)? {
            return Ok(Some([a, b]));
        }
        if let Some(a) = self.compared_as(a, b)? {
            return Ok(Some([a, b]));
        }
        if are_times {
            return Ok(Some([self.nanos(a)?, self.nanos(b)?]));
        }
        match self.common_type(a, b)? {
            // It may lack some whole digits.
            Some(DataType::Decimal256(DECIMAL256_MAX_PRECISION, _)) => {
                let order = self.apply(Kernel::UnalignedOrder, &[a, b], DataType::Int64)?;
                Ok(Some([order, self.whole_number(0)?]))
            }
            Some(common) => Ok(Some([self.cast(a, &common)?, self.cast(b, &common)?])),
            None => Ok(None),
        }
    }

    /// A literal in the other's type, if it compares there as a column of its own type would. But beside
    /// a column of Float32, the literal 0.1 means the Float32 that is nearest to it.
    fn compared_as(&mut self, id: NodeId, other: NodeId) -> Result<Option<NodeId>> {
        let [from, to] = [id, other].map(|id| self.type_of(id));
        // Intervals may compare by their fields, where two types of length compare by their lengths.
        if self.constant(id).is_none() || matches!(to, DataType::Interval(_)) {
            return Ok(None);
        }
        if !(from.is_numeric() && to.is_numeric() && (from.is_floating() || to.is_floating())) {
            return self.adapted(id, &to);
        }
        let float = self.cast(id, &DataType::Float64)?;
        let Some(literal) = self.constant(float) else { return Ok(None) };
        let value = literal.as_primitive::<Float64Type>().value(0);
        let is_fraction_beside_column = !from.is_integer() && self.constant(other).is_none();
        if to == DataType::Float32 && is_fraction_beside_column && (value as f32).is_normal() {
            return self.cast(float, &to).map(Some);
        }
        // Several decimals, or several large integers, round to one float.
        if to.is_floating() || (to.is_integer() && value.abs() < MAX_EXACT_INTEGER as f64) {
            return self.adapted(float, &to);
        }
        Ok(None)
    }
}
