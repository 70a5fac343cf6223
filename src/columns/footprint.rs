//! The memory that arrays take, with each buffer counted once however many of them share it.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{
    Array, ArrayRef, GenericByteArray, GenericByteViewArray, downcast_primitive_array, make_array,
};
use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_schema::DataType;
use hashbrown::HashMap;

/// The overhead of an array's struct and of the batch's pointer to it.
const ARRAY_BYTES: usize = 160;
/// What an allocation's header takes, with its entry in a [`BufferTracker`].
const ALLOCATION_BYTES: usize = 160;
/// Room that a builder may have left at a buffer's end.
const SLACK_BYTES: usize = 4096;

/// Whether a view array is charged for the strings that it references, which takes a pass over the
/// views, or for its whole data buffers.
#[derive(Clone, Copy)]
enum Views {
    OwnText,
    WholeBuffers,
}

/// Called with a buffer and the number of its bytes that the array's rows reference.
type Visit<'a> = dyn FnMut(&Buffer, usize) + 'a;

fn for_each_buffer(array: &dyn Array, views: Views, visit: &mut Visit) {
    fn span<O: ArrowNativeType>(offsets: &[O]) -> Range<usize> {
        offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize()
    }
    fn of_bytes<T: ByteArrayType>(array: &GenericByteArray<T>, visit: &mut Visit) {
        whole(array.offsets().inner().inner(), visit);
        visit(array.values(), span(array.value_offsets()).len());
    }
    fn of_views<T: ByteViewType>(array: &GenericByteViewArray<T>, views: Views, visit: &mut Visit) {
        whole(array.views().inner(), visit);
        let mut left = match views {
            Views::OwnText if array.data_buffers().iter().all(Buffer::is_empty) => 0,
            Views::OwnText => array.total_buffer_bytes_used(),
            Views::WholeBuffers => usize::MAX,
        };
        for buffer in array.data_buffers().iter() {
            let reached = left.min(buffer.len());
            left -= reached;
            visit(buffer, reached);
        }
    }
    fn of_list<O: ArrowNativeType>(
        offsets: &arrow_buffer::OffsetBuffer<O>,
        items: &dyn Array,
        views: Views,
        visit: &mut Visit,
    ) {
        whole(offsets.inner().inner(), visit);
        let span = span(offsets);
        for_each_buffer(&items.slice(span.start, span.len()), views, visit);
    }
    fn whole(buffer: &Buffer, visit: &mut Visit) {
        visit(buffer, buffer.len());
    }

    if let Some(nulls) = array.nulls() {
        visit(nulls.buffer(), nulls.len().div_ceil(8));
    }
    downcast_primitive_array! {
        array => whole(array.values().inner(), visit),
        DataType::Null => {}
        DataType::Boolean => visit(array.as_boolean().values().inner(), array.len().div_ceil(8)),
        DataType::Utf8 => of_bytes(array.as_string::<i32>(), visit),
        DataType::LargeUtf8 => of_bytes(array.as_string::<i64>(), visit),
        DataType::Binary => of_bytes(array.as_binary::<i32>(), visit),
        DataType::LargeBinary => of_bytes(array.as_binary::<i64>(), visit),
        DataType::Utf8View => of_views(array.as_string_view(), views, visit),
        DataType::BinaryView => of_views(array.as_binary_view(), views, visit),
        DataType::List(_) => of_list(array.as_list::<i32>().offsets(), array.as_list::<i32>().values(), views, visit),
        DataType::LargeList(_) => of_list(array.as_list::<i64>().offsets(), array.as_list::<i64>().values(), views, visit),
        DataType::Map(..) => of_list(array.as_map().offsets(), array.as_map().entries(), views, visit),
        _ => {
            // Other types either slice their buffers and children or reference all of them.
            let data = array.to_data();
            data.buffers().iter().for_each(|buffer| whole(buffer, visit));
            for child in data.child_data() {
                for_each_buffer(&make_array(child.clone()), views, visit);
            }
        }
    }
}

/// The bytes that a copy of just these rows would take.
pub fn own_bytes(array: &dyn Array) -> usize {
    let mut bytes = ARRAY_BYTES;
    for_each_buffer(array, Views::OwnText, &mut |_, reached| bytes += reached);
    bytes
}

pub fn own_bytes_of_all(arrays: &[ArrayRef]) -> usize {
    arrays.iter().map(|array| own_bytes(array)).sum()
}

/// Whether arrays keep far more memory alive than their rows take.
pub fn is_pinning(arrays: &[ArrayRef]) -> bool {
    let mut tracker = BufferTracker::default();
    tracker.add(arrays);
    tracker.pinned() > 2 * own_bytes_of_all(arrays) + SLACK_BYTES * arrays.len()
}

#[derive(Default)]
struct Allocation {
    capacity: usize,
    holders: usize,
    /// The bytes that its arrays reference. Bytes in several slices count several times.
    reached: usize,
}

impl Allocation {
    /// A slice counts as its own bytes, unless those are most of the allocation.
    fn used(&self) -> usize {
        match self.reached {
            0 => 0,
            reached if self.capacity <= 2 * reached + SLACK_BYTES => self.pinned(),
            reached => reached,
        }
    }

    fn pinned(&self) -> usize {
        if self.holders > 0 { self.capacity + ALLOCATION_BYTES } else { 0 }
    }
}

/// Tracks the memory behind a changing set of arrays, counting each allocation once.
#[derive(Default)]
pub struct BufferTracker {
    /// Keyed by base address.
    allocations: HashMap<usize, Allocation>,
    used: usize,
    pinned: usize,
}

impl BufferTracker {
    pub fn add(&mut self, arrays: &[ArrayRef]) {
        self.change(arrays, 1);
    }

    /// The arrays must have been added.
    pub fn remove(&mut self, arrays: &[ArrayRef]) {
        self.change(arrays, -1);
    }

    fn change(&mut self, arrays: &[ArrayRef], sign: isize) {
        let Self { allocations, used, pinned } = self;
        for array in arrays {
            for_each_buffer(array, Views::WholeBuffers, &mut |buffer, reached| {
                let address = buffer.data_ptr().as_ptr().addr();
                let allocation = allocations.entry(address).or_default();
                *used -= allocation.used();
                *pinned -= allocation.pinned();
                // Memory from outside of Rust may not know its capacity.
                let capacity = buffer.capacity().max(buffer.ptr_offset() + buffer.len());
                allocation.capacity = allocation.capacity.max(capacity);
                allocation.holders = allocation.holders.wrapping_add_signed(sign);
                allocation.reached =
                    allocation.reached.wrapping_add_signed(sign * reached as isize);
                *used += allocation.used();
                *pinned += allocation.pinned();
                if allocation.holders == 0 {
                    allocations.remove(&address);
                }
            });
        }
        // A batch without columns takes memory too.
        let structs = sign * (ARRAY_BYTES * (arrays.len() + 1)) as isize;
        *used = used.wrapping_add_signed(structs);
        *pinned = pinned.wrapping_add_signed(structs);
        if allocations.is_empty() {
            allocations.shrink_to(64);
        }
    }

    /// The bytes of the arrays' own rows.
    pub fn used(&self) -> usize {
        self.used
    }

    /// The bytes that the arrays keep alive, including the unreferenced parts of sliced buffers.
    pub fn pinned(&self) -> usize {
        self.pinned
    }
}
