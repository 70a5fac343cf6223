//! Moves columns between the input's order and the window's.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer, ScalarBuffer};

use crate::columns::number::{is_number, values_of, with_number};
use crate::columns::output::{self, array_of};
use crate::columns::stored::validity;
use crate::columns::take::take_nullable;
use crate::kernels::memory;
use crate::kernels::pace::Pace;
use crate::spec::Result;

pub struct Permutation {
    /// The input row at each sorted place.
    rows: ScalarBuffer<u32>,
    /// The sorted place of each input row.
    places: OnceCell<ScalarBuffer<u32>>,
    pace: Pace,
}

impl Permutation {
    pub fn new(rows: ScalarBuffer<u32>, pace: Pace) -> Self {
        Self { rows, places: OnceCell::new(), pace }
    }

    pub fn to_sorted(&self, array: &ArrayRef) -> Result<ArrayRef> {
        gather(array, &self.rows, self.pace)
    }

    /// Most results are 8 bytes wide, and go straight to their rows. Others need the inverse.
    pub fn to_input(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let (rows, pace) = (&self.rows, self.pace);
        if !is_number(array.data_type()) || array.data_type().primitive_width() != Some(8) {
            let places = self.places.get_or_init(|| {
                let places: Vec<_> =
                    memory::zeroed(rows.len()).into_iter().map(AtomicU32::new).collect();
                self.scatter(|place, row| places[row].store(place as u32, Relaxed));
                places.into_iter().map(AtomicU32::into_inner).collect::<Vec<_>>().into()
            });
            return gather(array, places, pace);
        }
        let sorted = values_of(array);
        let sorted = sorted.typed_data::<u64>();
        let values: Vec<_> = memory::zeroed(rows.len()).into_iter().map(AtomicU64::new).collect();
        self.scatter(|place, row| values[row].store(sorted[place], Relaxed));
        let values = Buffer::from_vec(values.into_iter().map(AtomicU64::into_inner).collect());
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| {
            let mut valid = BooleanBufferBuilder::new(rows.len());
            valid.append_n(rows.len(), true);
            (!nulls.inner())
                .set_indices()
                .for_each(|place| valid.set_bit(rows[place] as usize, false));
            NullBuffer::new(valid.finish())
        });
        array_of(array.data_type(), values, nulls)
    }

    fn scatter(&self, store: impl Fn(usize, usize) + Sync) {
        let rows = &self.rows;
        self.pace.map(self.pace.tasks(0..rows.len()), |places| {
            places.clone().zip(&rows[places]).for_each(|(place, &row)| store(place, row as usize));
        });
    }
}

fn gather(array: &ArrayRef, rows: &ScalarBuffer<u32>, pace: Pace) -> Result<ArrayRef> {
    if !is_number(array.data_type()) {
        return take_nullable(array, &UInt32Array::new(rows.clone(), None));
    }
    let (values, valid) = (values_of(array), validity(array));
    output::build(pace, array.data_type(), &pace.tasks(0..rows.len()), &|places, writer| {
        let rows = &rows[places];
        with_number!(array.data_type(), T => {
            let values = values.typed_data::<T>();
            writer.values.extend(rows.iter().map(|&row| values[row as usize]));
        });
        if let Some(valid) = &valid {
            writer.validity.extend_where(rows, |&row| valid.get(row as usize));
        }
        Ok(())
    })
}
