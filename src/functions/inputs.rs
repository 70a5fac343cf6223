//! A call's arguments, each kept in the form that its kernel reads.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use crate::columns::decode::{Read, as_numbers};
use crate::columns::keys::as_keys;
use crate::columns::stored::Stored;
use crate::kernels::bitmap::Mask;
use crate::spec::{CheckedCall, Function, Operand, Options, Result};

#[derive(Clone, PartialEq)]
pub enum Form {
    /// Nothing but whether it is null.
    Presence,
    Numbers,
    /// Numbers that are only read a stretch at a time, and so needn't be in one buffer.
    Stretches,
    /// For [`Keys`](crate::columns::keys::Keys).
    Keys,
    /// To be picked from, as they are.
    Values,
    /// To be picked from, as this type.
    CastTo(DataType),
    /// Whole arrays, for code that is not ours.
    Arrays,
    /// The offsets or the `n` of this function, as Int64.
    Counts(Function),
}

struct Input {
    operand: Operand,
    form: Form,
    /// Whether a row with a null here doesn't count.
    is_required: bool,
    /// Whether it is one value for all rows.
    is_constant: bool,
    stored: Stored,
}

pub struct Inputs {
    inputs: Vec<Input>,
    filter: Option<Operand>,
    /// The rows that pass the filter and have every required input.
    pub mask: Mask,
}

/// An argument that counts rows or buckets.
#[derive(Clone, Copy)]
pub enum Counts {
    Constant(Option<i64>),
    /// The input at this index.
    Column(usize),
}

impl Inputs {
    pub fn new(filter: Option<Operand>) -> Self {
        Self { inputs: Vec::new(), filter, mask: Mask::default() }
    }

    pub fn add(&mut self, operand: &Operand, form: Form) {
        let stored = match form {
            Form::Arrays => Stored::of_arrays(operand.data_type.clone()),
            Form::Stretches => Stored::in_parts(),
            _ => Stored::default(),
        };
        self.inputs.push(Input {
            operand: operand.clone(),
            form,
            is_required: false,
            is_constant: false,
            stored,
        });
    }

    /// Adds an input without which a row doesn't count.
    pub fn require(&mut self, operand: &Operand, form: Form) {
        let is_never_null =
            operand.literal().is_some_and(|literal| literal.logical_null_count() == 0);
        if !(is_never_null && form == Form::Presence) {
            self.add(operand, form);
            self.inputs.last_mut().into_iter().for_each(|input| input.is_required = true);
        }
    }

    pub fn add_values(&mut self, operand: &Operand, data_type: &DataType, skip_nulls: bool) {
        let form = Form::CastTo(data_type.clone());
        if skip_nulls { self.require(operand, form) } else { self.add(operand, form) }
    }

    /// Adds a default, which is stored once if it is a literal.
    pub fn add_default(&mut self, operand: &Operand, data_type: &DataType) {
        self.add(operand, Form::CastTo(data_type.clone()));
        if let (Some(input), Some(literal)) = (self.inputs.last_mut(), operand.literal()) {
            input.stored.append(literal);
            input.is_constant = true;
        }
    }

    pub fn add_counts(&mut self, operand: &Operand, function: Function) -> Result<Counts> {
        if let Some(literal) = operand.literal() {
            return Ok(Counts::Constant(CheckedCall::counts(literal)?.iter().next().flatten()));
        }
        self.add(operand, Form::Counts(function));
        Ok(Counts::Column(self.inputs.len() - 1))
    }

    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    pub fn column(&self, index: usize) -> &Stored {
        &self.inputs[index].stored
    }

    /// Looks up each row's count, which is absent where it is null.
    #[inline(always)]
    pub fn counts(&self, counts: Counts) -> impl Fn(usize) -> Option<i64> + Copy {
        let (constant, column) = match counts {
            Counts::Constant(count) => (count, None),
            Counts::Column(index) => {
                (None, Some((self.column(index).typed::<i64>(), &self.column(index).valid)))
            }
        };
        move |row| column.map_or(constant, |(counts, valid)| valid.get(row).then(|| counts[row]))
    }

    pub fn append(&mut self, read: &Read, rows: usize, options: &Options) -> Result<()> {
        let mut skipped = self
            .filter
            .as_ref()
            .map(|filter| read(filter).map(|flags| failing(&flags)))
            .transpose()?;
        for input in self.inputs.iter_mut().filter(|input| !input.is_constant) {
            let array = read(&input.operand)?;
            if input.is_required {
                skipped = NullBuffer::union(skipped.as_ref(), array.logical_nulls().as_ref());
            }
            if input.form != Form::Presence {
                input.stored.append(
                    &convert(array, &input.form, options)
                        .map_err(|error| input.operand.blame(error))?,
                );
            }
        }
        self.mask.append(
            skipped.filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner().into()),
            rows,
        );
        Ok(())
    }

    pub fn own(&mut self) {
        self.inputs.iter_mut().for_each(|input| input.stored.own());
    }

    pub fn keep(&mut self, ranges: &[Range<usize>]) -> Result<()> {
        self.mask.keep(ranges);
        let mut per_row = self
            .inputs
            .iter_mut()
            .filter(|input| !input.is_constant && input.form != Form::Presence);
        per_row.try_for_each(|input| input.stored.keep(ranges))
    }

    pub fn bytes(&self) -> usize {
        self.mask.bytes() + self.inputs.iter().map(|input| input.stored.bytes()).sum::<usize>()
    }
}

/// Null where a filter is false or null.
fn failing(flags: &ArrayRef) -> NullBuffer {
    match flags.as_boolean_opt().map(|flags| (flags.values(), flags.nulls())) {
        Some((values, Some(nulls))) => NullBuffer::new(values & nulls.inner()),
        Some((values, None)) => NullBuffer::new(values.clone()),
        None => NullBuffer::new_null(flags.len()),
    }
}

fn convert(array: ArrayRef, form: &Form, options: &Options) -> Result<ArrayRef> {
    match form {
        Form::Numbers | Form::Stretches => Ok(as_numbers(array)),
        Form::Keys => as_keys(array, options),
        Form::CastTo(wanted) if array.data_type().is_null() => {
            Ok(new_null_array(wanted, array.len()))
        }
        Form::CastTo(wanted) if wanted != array.data_type() => {
            CheckedCall::cast_strictly(&array, wanted)
        }
        Form::Counts(function) => {
            let counts = CheckedCall::counts(&array)?;
            CheckedCall::check_least_count(
                *function,
                counts.iter().flatten().min().unwrap_or(1),
                options,
            )?;
            Ok(Arc::new(counts))
        }
        _ => Ok(array),
    }
}
