//! Finds RANGE bounds that a caller gives as values of the order key, and not as distances from it.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::i256;
use arrow_schema::DataType;

use super::bound_kind::BoundKind;
use super::boundaries::Boundaries;
use super::range::{Search, SearchScratch};
use super::targets::{Axis, Targets, saturating_add};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::decode::decode;
use crate::columns::number::values_of;
use crate::columns::output::array_of;
use crate::spec::{Error, Options, OrderKey, Result, Side, type_name};

/// The first order key of some sorted rows.
pub struct SortedKeys<'a> {
    key: &'a OrderKey,
    axis: Axis,
    keys: ColumnBuffer,
    boundaries: &'a Boundaries,
    options: &'a Options,
}

impl<'a> SortedKeys<'a> {
    pub fn new(
        key: &'a OrderKey,
        column: ArrayRef,
        boundaries: &'a Boundaries,
        options: &'a Options,
    ) -> Result<Self> {
        let data_type = &key.operand.data_type;
        let is_measurable = data_type.is_numeric() || data_type.is_temporal();
        key.operand.require(is_measurable, "RANGE bounds need a key of numbers or times")?;
        let axis = Axis::new(key, options)?;
        let mut keys = ColumnBuffer::default();
        keys.append(&axis.keys(column, options)?);
        Ok(Self { key, axis, keys, boundaries, options })
    }

    /// For each row, the first row of its partition whose key doesn't sort before its value.
    pub fn starts(&self, values: &ArrayRef) -> Result<Vec<u32>> {
        self.bounds(values, BoundKind::Start).map_err(|error| self.key.operand.with_column(error))
    }

    /// For each row, the first row of its partition whose key sorts after its value.
    pub fn ends(&self, values: &ArrayRef) -> Result<Vec<u32>> {
        self.bounds(values, BoundKind::End).map_err(|error| self.key.operand.with_column(error))
    }

    fn bounds(&self, values: &ArrayRef, kind: BoundKind) -> Result<Vec<u32>> {
        let values = decode(values)?;
        self.check(&values)?;
        let mut stored = Box::<ColumnBuffer>::default();
        stored.append(&self.targets(values, kind)?);
        let targets = Targets::Stored { offset: None, side: Side::Following, targets: stored };
        let partitions = &self.boundaries.partitions;
        let search = Search { axis: &self.axis, keys: &self.keys, partitions, kind, right: None };
        let schedule = self.options.schedule();
        let mut bounds = vec![0; self.keys.len()];
        let tasks = schedule.tasks(0..bounds.len());
        let mut rest = &mut bounds[..];
        let mut jobs = Vec::new();
        for task in tasks {
            jobs.push((rest.split_off_mut(..task.len()).expect("tasks cover the rows"), task));
        }
        schedule.map(jobs, |(out, task)| {
            let mut scratch = SearchScratch::default();
            for rows in schedule.blocks(task.clone()) {
                let out = &mut out[rows.start - task.start..rows.end - task.start];
                search.fill(&targets, kind, rows, &mut scratch, out);
            }
        });
        Ok(bounds)
    }

    fn check(&self, values: &ArrayRef) -> Result<()> {
        let wanted = &self.key.operand.data_type;
        let rows = self.keys.len();
        let lacks_bound = |&row: &usize| values.is_null(row) && self.keys.valid.get(row);
        let cause = if values.data_type() != wanted {
            let given = values.data_type();
            format!("the bounds are {given}, but the key is {wanted} ({})", type_name(wanted))
        } else if values.len() != rows {
            format!("there are {} bounds for {rows} rows", values.len())
        } else if let Some(row) = values.nulls().and_then(|_| (0..rows).find(lacks_bound)) {
            format!("the bound of row {} is null, though its key isn't", row + 1)
        } else {
            return Ok(());
        };
        Err(Error::invalid_data(cause))
    }

    /// The values in the form of [`Targets::Stored`].
    fn targets(&self, values: ArrayRef, kind: BoundKind) -> Result<ArrayRef> {
        let normalized = values_of(&self.axis.keys(values, self.options)?);
        let past = i128::from(kind.past());
        if self.axis.is_wide {
            let target = |value: &i256| saturating_add(*value, i256::from_i128(past));
            let targets = Vec::from_iter(normalized.typed_data().iter().map(target));
            return array_of(&DataType::Decimal256(76, 0), targets.into(), None);
        }
        let target = |value: &i64| i128::from(*value) + past;
        let targets = Vec::from_iter(normalized.typed_data().iter().map(target));
        array_of(&DataType::Decimal128(38, 0), targets.into(), None)
    }
}
