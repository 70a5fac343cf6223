//! Result columns of numbers, written in place by many tasks.

use std::ops::Range;

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::kernels::bits::Bits;
use crate::kernels::memory::{self, Sink};
use crate::kernels::pace::Pace;
use crate::spec::Result;

/// One task's part of a result. It says of all of its rows whether they are valid, or of none.
pub struct Writer<'a, 'b> {
    pub values: &'a mut Sink<'b>,
    pub validity: Bits,
}

pub type Write<'a> = dyn Fn(Range<usize>, &mut Writer) -> Result<()> + Sync + 'a;

/// Builds an array of a fixed-width type. If tasks fail, the first one's error is the result.
pub fn build(
    pace: Pace,
    data_type: &DataType,
    tasks: &[Range<usize>],
    write: &Write,
) -> Result<ArrayRef> {
    let width = data_type.primitive_width().unwrap_or(1);
    let (values, parts) = memory::build(pace, width, tasks, |rows, values| {
        let mut writer = Writer { values, validity: Bits::default() };
        write(rows, &mut writer).map(|()| writer.validity)
    });
    let mut parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let validity = if parts.iter().all(|part| part.len() == 0) {
        None
    } else if parts.len() == 1 {
        parts.pop()
    } else {
        let mut validity = Bits::default();
        for (part, rows) in parts.iter().zip(tasks) {
            validity.extend_from(part, 0..part.len());
            validity.extend_with(true, rows.len() - part.len());
        }
        Some(validity)
    };
    array_of(data_type, values, validity.map(|bits| NullBuffer::new(bits.into())))
}

pub fn array_of(
    data_type: &DataType,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let len = values.len() / data_type.primitive_width().unwrap_or(1);
    let data = ArrayData::builder(data_type.clone()).len(len).add_buffer(values).nulls(nulls);
    Ok(make_array(data.build()?))
}
