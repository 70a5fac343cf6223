//! A call's arguments, each kept in the form that its kernel reads.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::conditions::{self, Condition};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::decode::{Read, as_numbers};
use crate::columns::number::{Number, values_of, with_number};
use crate::kernels::bitmap::Mask;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::comparable::as_keys;
use crate::runtime::schedule::{Schedule, scratch_slice};
use crate::runtime::simd::vectorized;
use crate::spec::{self, CheckedCall, Function, Operand, Options, Result, Source};

#[derive(Clone, PartialEq)]
pub enum Form {
    /// Only the validity is read. No values are stored.
    Presence,
    Numbers,
    /// Numbers that are read only one contiguous range at a time, and so needn't be concatenated.
    ChunkedNumbers,
    /// Numbers as Float64, without a decimal's scale.
    Floats,
    /// For [`ComparableColumn`](crate::keys::comparable::ComparableColumn).
    Comparable,
    /// Values to gather results from, unconverted.
    Values,
    /// Values to gather results from, cast to this type.
    CastTo(DataType),
    /// Whole Arrow arrays, for user-defined functions.
    Arrays,
    /// The offsets or the `n` of this function, as Int64.
    Counts(Function),
}

impl Form {
    fn empty_buffer(&self, operand: &Operand) -> ColumnBuffer {
        match self {
            Self::Arrays => ColumnBuffer::of_arrays(operand.data_type.clone()),
            Self::ChunkedNumbers => ColumnBuffer::in_parts(),
            Self::Presence
            | Self::Numbers
            | Self::Floats
            | Self::Comparable
            | Self::Values
            | Self::CastTo(_)
            | Self::Counts(_) => ColumnBuffer::default(),
        }
    }
}

struct Input {
    operand: Operand,
    form: Form,
    /// Whether a null in this input masks the row out.
    is_required: bool,
    /// Whether it is one value for all rows.
    is_constant: bool,
    /// Whether only the current row's value is read, and not those of its frame.
    is_of_current_row: bool,
    stored: ColumnBuffer,
}

impl Input {
    /// Gives the values that it has read, with the floats that count as null marked.
    fn append(
        &mut self,
        read: &Read,
        null_floats: Option<&NullFloats>,
        options: &Options,
    ) -> Result<ArrayRef> {
        let array = NullFloats::apply(null_floats, &self.operand, read(&self.operand)?)?;
        if self.form != Form::Presence {
            let converted = convert(array.clone(), &self.form, options);
            self.stored.append(&converted.map_err(|error| self.operand.with_column(error))?);
        }
        Ok(array)
    }
}

/// The rows that pass one condition, whatever the others say.
struct Subset {
    operand: Operand,
    condition: Condition,
    rows: Mask,
}

pub struct Inputs {
    inputs: Vec<Input>,
    conditions: Vec<(Operand, Condition)>,
    subsets: Vec<Subset>,
    null_floats: Option<NullFloats>,
    /// See [`Self::defer_nans`].
    defers_nans: bool,
    /// The rows that pass the filter and all other conditions, and have every required input.
    pub mask: Mask,
}

/// The floats that a call reads as null.
struct NullFloats {
    sources: Vec<Source>,
    /// As [`CheckedCall::max_magnitude`].
    max_magnitude: f64,
}

impl NullFloats {
    fn apply(this: Option<&Self>, operand: &Operand, array: ArrayRef) -> Result<ArrayRef> {
        match this.filter(|floats| floats.sources.contains(&operand.source)) {
            Some(floats) => conditions::nan_as_null(array, floats.max_magnitude),
            None => Ok(array),
        }
    }
}

/// An integer argument, such as an offset or a number of buckets.
#[derive(Clone, Copy)]
pub enum IntegerArg {
    Constant(Option<i64>),
    /// The input at this index.
    Column(usize),
}

impl Inputs {
    pub fn new(call: &CheckedCall) -> Self {
        let null_floats = |max_magnitude| {
            let keys = call.order_by.iter().map(|key| &key.operand);
            let sources = call.args.iter().chain(keys).map(|operand| operand.source.clone());
            NullFloats { sources: sources.collect(), max_magnitude }
        };
        let mut inputs = Self {
            inputs: Vec::new(),
            conditions: Vec::new(),
            subsets: Vec::new(),
            null_floats: call.max_magnitude.map(null_floats),
            defers_nans: false,
            mask: Mask::default(),
        };
        if let Some(filter) = &call.filter {
            inputs.require_where(filter, conditions::is_true);
        }
        inputs
    }

    /// Leaves the floats that are read as null out of the mask, which spares a pass over them. The
    /// kernel then tests each value that it loads, and applies the minimum count itself, since the
    /// mask can't count for it. All its arguments must be required numbers.
    pub fn defer_nans(&mut self) {
        self.defers_nans = true;
    }

    pub fn defers_nans(&self) -> bool {
        self.defers_nans
    }

    /// Ends [`Self::defer_nans`], for a kernel that relies on the mask.
    pub fn mask_deferred_nans(&mut self, schedule: Schedule) {
        let was_deferred = std::mem::take(&mut self.defers_nans);
        let Some(floats) = self.null_floats.as_ref().filter(|_| was_deferred) else { return };
        let is_tested = |input: &&Input| {
            input.operand.data_type.is_floating() && floats.sources.contains(&input.operand.source)
        };
        for input in self.inputs.iter().filter(is_tested) {
            self.mask.retain(present_floats(&input.stored, floats.max_magnitude, schedule));
        }
    }

    /// Masks out the rows whose `operand` fails `condition`.
    pub fn require_where(&mut self, operand: &Operand, condition: Condition) {
        self.conditions.push((operand.clone(), condition));
    }

    /// Records the rows whose `operand` passes `condition`, and masks out none. Returns the index
    /// for [`Self::subset`].
    pub fn add_subset(&mut self, operand: &Operand, condition: Condition) -> usize {
        self.subsets.push(Subset { operand: operand.clone(), condition, rows: Mask::default() });
        self.subsets.len() - 1
    }

    /// Records the rows that pass a call's FILTER, for a function to which a null row is still a
    /// row.
    pub fn add_filter_subset(&mut self, call: &CheckedCall) -> Option<usize> {
        call.filter.as_ref().map(|filter| self.add_subset(filter, conditions::is_true))
    }

    pub fn subset(&self, index: usize) -> &Mask {
        &self.subsets[index].rows
    }

    /// Converts all inputs so far, which must be numbers, to Float64 as they arrive. A decimal's
    /// scale is left out.
    pub fn convert_to_floats(&mut self) {
        self.inputs.iter_mut().for_each(|input| input.form = Form::Floats);
    }

    pub fn add(&mut self, operand: &Operand, form: Form) {
        let stored = form.empty_buffer(operand);
        self.inputs.push(Input {
            operand: operand.clone(),
            form,
            is_required: false,
            is_constant: false,
            is_of_current_row: false,
            stored,
        });
    }

    /// Adds an input of which each result reads only the current row's value. It is indexed as the
    /// results are, which in a window join is by left row.
    pub fn add_current(&mut self, operand: &Operand, form: Form) {
        self.add(operand, form);
        if let Some(input) = self.inputs.last_mut() {
            input.is_of_current_row = true;
        }
    }

    /// Adds an input whose nulls mask their rows out.
    pub fn require(&mut self, operand: &Operand, form: Form) {
        if operand.is_never_null() && form == Form::Presence && self.null_floats.is_none() {
            return;
        }
        self.add(operand, form);
        if let Some(input) = self.inputs.last_mut() {
            input.is_required = true;
        }
    }

    pub fn add_values(&mut self, operand: &Operand, data_type: &DataType, skip_nulls: bool) {
        let form = Form::CastTo(data_type.clone());
        if skip_nulls { self.require(operand, form) } else { self.add(operand, form) }
    }

    /// Adds a default, which is stored once if it is a literal.
    pub fn add_default(&mut self, operand: &Operand, data_type: &DataType) -> Result<()> {
        self.add_current(operand, Form::CastTo(data_type.clone()));
        if let (Some(input), Some(literal)) = (self.inputs.last_mut(), operand.literal()) {
            let literal = NullFloats::apply(self.null_floats.as_ref(), operand, literal.clone())?;
            input.stored.append(&literal);
            input.is_constant = true;
        }
        Ok(())
    }

    pub fn add_counts(&mut self, operand: &Operand, function: Function) -> Result<IntegerArg> {
        if let Some(literal) = operand.literal() {
            return Ok(IntegerArg::Constant(spec::counts(literal)?.iter().next().flatten()));
        }
        self.add_current(operand, Form::Counts(function));
        Ok(IntegerArg::Column(self.inputs.len() - 1))
    }

    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    pub fn column(&self, index: usize) -> &ColumnBuffer {
        &self.inputs[index].stored
    }

    /// Returns a lookup from row number to the argument's value, or `None` for a null.
    #[inline(always)]
    pub fn counts(&self, counts: IntegerArg) -> impl Fn(usize) -> Option<i64> + Copy {
        let (constant, column) = match counts {
            IntegerArg::Constant(count) => (count, None),
            IntegerArg::Column(index) => {
                (None, Some((self.column(index).typed::<i64>(), &self.column(index).valid)))
            }
        };
        move |row| column.map_or(constant, |(counts, valid)| valid.get(row).then(|| counts[row]))
    }

    /// Appends the inputs of rows that lie in frames.
    pub fn append(&mut self, read: &Read, rows: usize, options: &Options) -> Result<()> {
        let mut skipped = None;
        for (operand, condition) in &self.conditions {
            skipped = NullBuffer::union(skipped.as_ref(), condition(&read(operand)?).as_ref());
        }
        let null_floats = self.null_floats.as_ref().filter(|_| !self.defers_nans);
        for input in self.inputs.iter_mut().filter(|input| !input.is_of_current_row) {
            let array = input.append(read, null_floats, options)?;
            if input.is_required {
                skipped = NullBuffer::union(skipped.as_ref(), array.logical_nulls().as_ref());
            }
        }
        append_rows(&mut self.mask, skipped, rows);
        for subset in &mut self.subsets {
            append_rows(&mut subset.rows, (subset.condition)(&read(&subset.operand)?), rows);
        }
        Ok(())
    }

    /// Appends those of [`Self::add_current`].
    pub fn append_current(&mut self, read: &Read, options: &Options) -> Result<()> {
        let null_floats = self.null_floats.as_ref().filter(|_| !self.defers_nans);
        let mut inputs =
            self.inputs.iter_mut().filter(|it| it.is_of_current_row && !it.is_constant);
        inputs.try_for_each(|input| input.append(read, null_floats, options).map(drop))
    }

    pub fn own(&mut self) {
        self.inputs.iter_mut().for_each(|input| input.stored.own());
    }

    /// Drops all rows.
    pub fn clear(&mut self) {
        self.mask = Mask::default();
        self.subsets.iter_mut().for_each(|subset| subset.rows = Mask::default());
        for input in self.inputs.iter_mut().filter(|input| !input.is_constant) {
            input.stored = input.form.empty_buffer(&input.operand);
        }
    }

    pub fn keep(&mut self, ranges: &[Range<usize>]) -> Result<()> {
        self.mask.keep(ranges);
        self.subsets.iter_mut().for_each(|subset| subset.rows.keep(ranges));
        let mut per_row = self
            .inputs
            .iter_mut()
            .filter(|input| !input.is_constant && input.form != Form::Presence);
        per_row.try_for_each(|input| input.stored.keep(ranges))
    }

    /// The bytes of the rows from `first` on that share buffers with the caller's batches. Only
    /// operands for which `is_plain` holds (columns that needed no decoding) can share them.
    pub fn borrowed_bytes(&self, first: usize, is_plain: &dyn Fn(&Operand) -> bool) -> usize {
        let is_as_given = |input: &&Input| {
            is_plain(&input.operand) && *input.stored.data_type() == input.operand.data_type
        };
        self.inputs.iter().filter(is_as_given).map(|input| input.stored.borrowed_bytes(first)).sum()
    }

    pub fn bytes(&self) -> usize {
        self.mask.bytes()
            + self.subsets.iter().map(|subset| subset.rows.bytes()).sum::<usize>()
            + self.inputs.iter().map(|input| input.stored.bytes()).sum::<usize>()
    }
}

/// Marks the values that aren't NaN, and are within a magnitude.
fn present_floats(column: &ColumnBuffer, max_magnitude: f64, schedule: Schedule) -> Bits {
    let parts = schedule.map(schedule.tasks(0..column.len()), |task| {
        let mut scratch = Vec::new();
        let mut present = Bits::default();
        for rows in schedule.blocks(task) {
            let values = scratch_slice(&mut scratch, rows.len(), 0.0);
            column.load(rows.start, values, |numbers, first, out| numbers.load_floats(first, out));
            let present = &mut present;
            vectorized!(present.extend_where(values, |value| value.abs() <= max_magnitude));
        }
        present
    });
    Bits::concat(&parts)
}

fn append_rows(mask: &mut Mask, passing: Option<NullBuffer>, rows: usize) {
    let passing = passing.filter(|nulls| nulls.null_count() > 0);
    mask.append(passing.map(|nulls| nulls.inner().into()), rows);
}

fn convert(array: ArrayRef, form: &Form, options: &Options) -> Result<ArrayRef> {
    match form {
        Form::Numbers | Form::ChunkedNumbers => Ok(as_numbers(array)),
        Form::Floats => Ok(as_floats(as_numbers(array))),
        Form::Comparable => as_keys(array, options),
        Form::CastTo(wanted) => spec::convert_default(&array, wanted),
        Form::Counts(function) => {
            let counts = spec::counts(&array)?;
            spec::check_least_count(
                *function,
                counts.iter().flatten().min().unwrap_or(1),
                options,
            )?;
            Ok(Arc::new(counts))
        }
        Form::Presence | Form::Values | Form::Arrays => Ok(array),
    }
}

fn as_floats(numbers: ArrayRef) -> ArrayRef {
    if *numbers.data_type() == DataType::Float64 {
        return numbers;
    }
    let values = values_of(&numbers);
    let floats = with_number!(numbers.data_type(), T => {
        values.typed_data::<T>().iter().map(|&value| Number::to_f64(value)).collect()
    });
    Arc::new(Float64Array::new(floats, numbers.nulls().cloned()))
}
