//! Moves columns between the input's order and the window's.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer, i256};
use arrow_schema::DataType;

use super::radix_partition::Partitioned;
use crate::columns::chunked::Chunked;
use crate::columns::decode::decode;
use crate::columns::number::{is_number, values_of};
use crate::columns::output::array_of;
use crate::columns::scatter_gather::{AccessPattern, gather, gather_bits, scatter, scatter_bits};
use crate::columns::source::{Indirect, ResultColumn, nulls_of};
use crate::columns::take::concat;
use crate::runtime::buffers;
use crate::runtime::schedule::Schedule;
use crate::spec::{Result, decoded_type};

/// Maps input rows to sorted positions in two steps. A row's slot is its position after radix
/// partitioning, and its place is its final position, after each bucket is sorted.
///
/// A direct permutation of a large column misses the cache on every row. These steps don't: the
/// scatter writes each bucket sequentially, and the gather reads within one bucket at a time.
pub struct Permutation {
    /// Each input row's position after radix partitioning. `None` is the identity.
    slot_of_row: Option<ScalarBuffer<u32>>,
    /// For each sorted position, the slot to gather from. `None` is the identity.
    slot_of_place: Option<ScalarBuffer<u32>>,
    /// The intermediate buffer between scatter and gather, reused by all 8-byte columns.
    spare: Cell<Vec<u64>>,
    /// Each input row's sorted position, for results that are materialized late.
    place_of_row: OnceCell<ScalarBuffer<u32>>,
    rows: usize,
    schedule: Schedule,
}

/// One direction of the permutation: an optional scatter, followed by an optional gather.
#[derive(Clone, Copy)]
struct Route<'a> {
    scatter: Option<(&'a [u32], AccessPattern)>,
    gather: Option<(&'a [u32], AccessPattern)>,
}

impl Permutation {
    /// One that moves nothing.
    pub(super) fn identity(rows: usize, schedule: Schedule) -> Self {
        Self {
            slot_of_row: None,
            slot_of_place: None,
            spare: Cell::default(),
            place_of_row: OnceCell::new(),
            rows,
            schedule,
        }
    }

    pub(super) fn into_buckets(partitioned: Partitioned, rows: usize, schedule: Schedule) -> Self {
        let Partitioned { slot_of_row, words, .. } = partitioned;
        Self { slot_of_row, spare: words.into(), ..Self::identity(rows, schedule) }
    }

    /// Composes this permutation with a second, in which position `i` takes the row at
    /// `sources[i]`.
    pub(super) fn then(self, sources: ScalarBuffer<u32>) -> Self {
        let slot_of_place = match &self.slot_of_place {
            Some(slots) => gather(slots, &sources, AccessPattern::WithinBuckets, self.schedule),
            None => sources,
        };
        Self { slot_of_place: Some(slot_of_place), place_of_row: OnceCell::new(), ..self }
    }

    pub fn moves_rows(&self) -> bool {
        self.slot_of_row.is_some() || self.slot_of_place.is_some()
    }

    fn forth(&self) -> Route<'_> {
        Route {
            scatter: self.slot_of_row.as_deref().map(|slots| (slots, AccessPattern::AcrossBuckets)),
            gather: self
                .slot_of_place
                .as_deref()
                .map(|slots| (slots, AccessPattern::WithinBuckets)),
        }
    }

    fn back(&self) -> Route<'_> {
        Route { scatter: self.forth().gather, gather: self.forth().scatter }
    }

    /// A column in the window's order, decoded.
    pub fn to_sorted(&self, chunks: &Chunked<ArrayRef>) -> Result<ResultColumn> {
        let data_type = decoded_type(chunks.parts()[0].data_type());
        if !is_number(&data_type) && data_type != DataType::Boolean {
            let column = Indirect::of(chunks, false, self.schedule)?;
            let positions =
                self.move_array(&whole(Arc::new(column.positions.clone())), self.forth())?;
            return Ok(ResultColumn::Indirect(column.with_positions(&positions)));
        }
        let decoded = chunks.parts().iter().map(decode).collect::<Result<_>>()?;
        self.move_array(&chunks.with_parts(decoded), self.forth()).map(ResultColumn::Whole)
    }

    pub(super) fn numbers_to_sorted<T: ArrowNativeType>(&self, values: &[T]) -> ScalarBuffer<T> {
        self.move_numbers(
            &Chunked::new([values], |values| values.len()),
            self.forth(),
            &mut Vec::new(),
        )
    }

    pub fn to_input(&self, sorted: ArrayRef) -> Result<ResultColumn> {
        if !self.moves_rows() {
            return Ok(ResultColumn::Whole(sorted));
        }
        if is_number(sorted.data_type()) || *sorted.data_type() == DataType::Boolean {
            return self.move_array(&whole(sorted), self.back()).map(ResultColumn::Whole);
        }
        let places = self.place_of_row.get_or_init(|| {
            let places = Vec::from_iter(0..self.rows as u32);
            self.move_numbers(
                &Chunked::new([&places[..]], |it| it.len()),
                self.back(),
                &mut Vec::new(),
            )
        });
        Ok(ResultColumn::Indirect(Indirect::of_array(sorted, places.clone())))
    }

    /// Moves numbers or booleans.
    fn move_array(&self, chunks: &Chunked<ArrayRef>, route: Route) -> Result<ArrayRef> {
        let data_type = chunks.parts()[0].data_type();
        let nulls =
            nulls_of(chunks).map(|nulls| NullBuffer::new(self.move_bits(nulls.inner(), route)));
        if *data_type == DataType::Boolean {
            let flags = self.move_bits(concat(chunks.parts())?.as_boolean().values(), route);
            return Ok(Arc::new(BooleanArray::new(flags, nulls)));
        }
        let buffers =
            chunks.with_parts(chunks.parts().iter().map(|part| values_of(part)).collect());
        let values = match data_type.primitive_width() {
            Some(1) => self.move_buffers::<u8>(&buffers, route, &mut Vec::new()),
            Some(2) => self.move_buffers::<u16>(&buffers, route, &mut Vec::new()),
            Some(4) => self.move_buffers::<u32>(&buffers, route, &mut Vec::new()),
            Some(8) => {
                let mut spare = self.spare.take();
                let values = self.move_buffers::<u64>(&buffers, route, &mut spare);
                self.spare.set(spare);
                values
            }
            Some(16) => self.move_buffers::<i128>(&buffers, route, &mut Vec::new()),
            _ => self.move_buffers::<i256>(&buffers, route, &mut Vec::new()),
        };
        array_of(data_type, values, nulls)
    }

    fn move_buffers<T: ArrowNativeType>(
        &self,
        buffers: &Chunked<Buffer>,
        route: Route,
        spare: &mut Vec<T>,
    ) -> Buffer {
        let values = buffers.with_parts(buffers.parts().iter().map(Buffer::typed_data).collect());
        self.move_numbers(&values, route, spare).into_inner()
    }

    fn move_numbers<T: ArrowNativeType>(
        &self,
        values: &Chunked<&[T]>,
        route: Route,
        spare: &mut Vec<T>,
    ) -> ScalarBuffer<T> {
        let schedule = self.schedule;
        if let (None, Some((slots, pattern)), [values]) =
            (route.scatter, route.gather, values.parts())
        {
            return gather(values, slots, pattern, schedule);
        }
        if spare.len() != self.rows {
            *spare = buffers::zeroed(self.rows, schedule);
        }
        match route.scatter {
            Some((slots, pattern)) => scatter(values, slots, pattern, spare, schedule),
            None => {
                let parts = spare.chunks_mut(schedule.task_rows());
                schedule.map(
                    schedule.tasks(0..self.rows).into_iter().zip(parts).collect(),
                    |(rows, out)| {
                        values.load(rows.start, out, |part, first, out| {
                            out.copy_from_slice(&part[first..][..out.len()])
                        })
                    },
                );
            }
        }
        match route.gather {
            Some((slots, pattern)) => gather(spare, slots, pattern, schedule),
            None => std::mem::take(spare).into(),
        }
    }

    fn move_bits(&self, bits: &BooleanBuffer, route: Route) -> BooleanBuffer {
        let in_slots =
            route.scatter.map_or_else(|| bits.clone(), |(slots, _)| scatter_bits(bits, slots));
        match route.gather {
            Some((slots, _)) => gather_bits(&in_slots, slots, self.schedule),
            None => in_slots,
        }
    }
}

fn whole(array: ArrayRef) -> Chunked<ArrayRef> {
    Chunked::new([array], |array| array.len())
}

/// Expands one value per partition to one per row, by gathering with the rows' partition ids.
pub fn broadcast(
    values: ArrayRef,
    ids: &ScalarBuffer<u32>,
    schedule: Schedule,
) -> Result<ResultColumn> {
    if !is_number(values.data_type()) {
        return Ok(ResultColumn::Indirect(Indirect::of_array(values, ids.clone())));
    }
    let route = Route { scatter: None, gather: Some((ids, AccessPattern::Anywhere)) };
    Permutation::identity(ids.len(), schedule)
        .move_array(&whole(values), route)
        .map(ResultColumn::Whole)
}
