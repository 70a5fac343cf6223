//! CASE, `coalesce` and `nullif`.

use arrow_schema::{DataType, TimeUnit};

use super::casts::is_binary;
use super::times::{INTERVAL, TimeKind};
use crate::expr::graph::{Graph, NodeId};
use crate::expr::kernels::{Comparison, Kernel};
use crate::spec::{Error, Result, common_number_type, is_text, type_name};

impl Graph {
    /// Each test and then its value, and last perhaps the default.
    pub(super) fn case(&mut self, operands: &[NodeId]) -> Result<NodeId> {
        let branches = operands.chunks_exact(2);
        let default = match branches.remainder() {
            [default] => *default,
            _ => self.null(&DataType::Null)?,
        };
        let tests = branches.clone().map(|branch| self.boolean(branch[0], "WHEN"));
        let tests = tests.collect::<Result<Vec<_>>>()?;
        let values =
            self.unify(Vec::from_iter(branches.map(|branch| branch[1]).chain([default])))?;
        self.first_true(&tests, &values)
    }

    pub(super) fn coalesce(&mut self, operands: &[NodeId]) -> Result<NodeId> {
        let values = self.unify(operands.to_vec())?;
        let mut tests = Vec::new();
        for &value in &values[..values.len() - 1] {
            let is_null = self.apply(Kernel::IsNull, &[value], DataType::Boolean)?;
            tests.push(self.not(is_null)?);
        }
        self.first_true(&tests, &values)
    }

    pub(super) fn null_if(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        let is_equal = self.compare(Comparison::Equal, a, b)?;
        let null = self.null(&self.type_of(a))?;
        self.first_true(&[is_equal], &[null, a])
    }

    /// The value of the first test that holds, or else the last value. All have one type.
    fn first_true(&mut self, tests: &[NodeId], values: &[NodeId]) -> Result<NodeId> {
        let mut result = values[tests.len()];
        let data_type = self.type_of(result);
        if data_type.is_null() {
            return self.null(&data_type);
        }
        for (&test, &value) in tests.iter().zip(values).rev() {
            result = self.apply(Kernel::Choose, &[test, value, result], data_type.clone())?;
        }
        let columns = values.iter().filter(|&&id| self.constant(id).is_none());
        let categories =
            columns.map(|&id| self.nodes()[id].categories).reduce(|a, b| a.filter(|_| a == b));
        self.set_categories(result, categories.flatten());
        Ok(result)
    }

    /// Casts the values to a type that holds them all. Columns decide it, unless a literal doesn't fit.
    fn unify(&mut self, mut values: Vec<NodeId>) -> Result<Vec<NodeId>> {
        let mut order =
            Vec::from_iter((0..values.len()).filter(|&at| !self.type_of(values[at]).is_null()));
        order.sort_by_key(|&at| {
            self.constant(values[at]).map(|literal| is_text(literal.data_type()))
        });
        let Some(&first) = order.first() else { return Ok(values) };
        let mut widest = values[first];
        for &at in &order[1..] {
            let so_far = self.type_of(widest);
            let value = self.parsed_like(values[at], &so_far)?;
            let value = if so_far.is_temporal()
                && TimeKind::of(&so_far) == TimeKind::of(&self.type_of(value))
            {
                self.with_like_zones(widest, value)?[1]
            } else {
                value
            };
            values[at] = value;
            let data_type = self.type_of(value);
            // `2.0` makes a fraction of the result, even though an integer could hold it.
            let keeps_kind =
                data_type.is_integer() || !data_type.is_numeric() || so_far.is_floating();
            if data_type == so_far || (keeps_kind && self.adapted(value, &so_far)?.is_some()) {
                continue;
            }
            let common = self.common_type(widest, value)?.ok_or_else(|| {
                Error::invalid_window(format!(
                    "no type holds both {} and {}",
                    type_name(&so_far),
                    type_name(&data_type)
                ))
            })?;
            widest = self.cast(widest, &common)?;
        }
        let common = self.type_of(widest);
        let cast = |id| {
            if self.type_of(id).is_null() { self.null(&common) } else { self.cast(id, &common) }
        };
        values.into_iter().map(cast).collect()
    }

    /// A type for the values of two nodes whose types differ, if they are of one kind.
    pub(super) fn common_type(&mut self, a: NodeId, b: NodeId) -> Result<Option<DataType>> {
        use DataType::*;
        let types = [a, b].map(|id| self.type_of(id));
        let both = |test: fn(&DataType) -> bool| types.iter().all(test);
        let kind = TimeKind::of(&types[0]).filter(|&kind| Some(kind) == TimeKind::of(&types[1]));
        Ok(match (kind, &types) {
            (None, _) if both(DataType::is_numeric) => {
                Some(common_number_type(&types[0], &types[1]))
            }
            (None, _) if both(is_text) => Some(LargeUtf8),
            (None, _) if both(is_binary) => Some(LargeBinary),
            (None, _) => None,
            (
                Some(TimeKind::Instant),
                [Timestamp(_, zone @ Some(_)), _]
                | [_, Timestamp(_, zone)]
                | [Timestamp(_, zone), _],
            ) => Some(Timestamp(self.finer_unit(a, b)?, zone.clone())),
            (Some(TimeKind::Instant), _) => Some(Date64),
            (Some(TimeKind::TimeOfDay), _) => Some(Time64(TimeUnit::Nanosecond)),
            (Some(TimeKind::Length), [Duration(_), Duration(_)]) => {
                Some(Duration(self.finer_unit(a, b)?))
            }
            (Some(TimeKind::Length), _) => Some(INTERVAL),
        })
    }
}
