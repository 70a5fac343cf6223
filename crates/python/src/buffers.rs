//! Plain numbers to and from NumPy, by Python's buffer protocol.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, PrimitiveArray, downcast_integer};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer};
use arrow_schema::DataType;
use pyo3::buffer::{ElementType, PyUntypedBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::error::Result;
use crate::workers::{self, for_each_part};

/// The types that NumPy and Arrow lay out alike, by NumPy's names.
const KINDS: [(DataType, &str); 10] = [
    (DataType::Float64, "float64"),
    (DataType::Float32, "float32"),
    (DataType::Int64, "int64"),
    (DataType::Int32, "int32"),
    (DataType::Int16, "int16"),
    (DataType::Int8, "int8"),
    (DataType::UInt64, "uint64"),
    (DataType::UInt32, "uint32"),
    (DataType::UInt16, "uint16"),
    (DataType::UInt8, "uint8"),
];

pub fn kind_of(data_type: &DataType) -> Option<&'static str> {
    KINDS.iter().find(|(known, _)| known == data_type).map(|(_, name)| *name)
}

/// A NumPy array of this type of plain numbers, which rests on the buffer.
pub fn numpy_array<'py>(
    py: Python<'py>,
    data_type: &DataType,
    buffer: MutableBuffer,
) -> PyResult<Bound<'py, PyAny>> {
    static FROM_BUFFER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // NumPy takes longer to read a dtype's name than to make the array.
    static DTYPES: PyOnceLock<Vec<Py<PyAny>>> = PyOnceLock::new();
    let dtype =
        |(_, kind): &(_, &str)| Ok(py.import("numpy")?.call_method1("dtype", (kind,))?.unbind());
    let dtypes = DTYPES.get_or_try_init(py, || KINDS.iter().map(dtype).collect::<PyResult<_>>())?;
    let dtype = KINDS.iter().position(|(known, _)| known == data_type).map(|at| &dtypes[at]);
    FROM_BUFFER.import(py, "numpy", "frombuffer")?.call1((Numbers::from(buffer), dtype))
}

pub fn type_of_kind(kind: &str) -> PyResult<DataType> {
    let found = KINDS.iter().find(|(_, name)| *name == kind).map(|(known, _)| known.clone());
    found.ok_or_else(|| PyValueError::new_err(format!("{kind} is no type of plain numbers")))
}

/// The type of a buffer's items, unless they are no plain numbers of this machine's byte order.
fn item_type(view: &PyUntypedBuffer) -> Option<DataType> {
    let is_native = matches!(view.format().to_bytes(), [_] | [b'@' | b'=', _]);
    Some(match ElementType::from_format(view.format()) {
        _ if !is_native => return None,
        ElementType::Float { bytes: 8 } => DataType::Float64,
        ElementType::Float { bytes: 4 } => DataType::Float32,
        ElementType::SignedInteger { bytes: 8 } => DataType::Int64,
        ElementType::SignedInteger { bytes: 4 } => DataType::Int32,
        ElementType::SignedInteger { bytes: 2 } => DataType::Int16,
        ElementType::SignedInteger { bytes: 1 } => DataType::Int8,
        ElementType::UnsignedInteger { bytes: 8 } => DataType::UInt64,
        ElementType::UnsignedInteger { bytes: 4 } => DataType::UInt32,
        ElementType::UnsignedInteger { bytes: 2 } => DataType::UInt16,
        ElementType::UnsignedInteger { bytes: 1 } => DataType::UInt8,
        _ => return None,
    })
}

/// A NumPy array's own memory, if it holds plain numbers that are contiguous and aligned.
pub fn borrow(array: &Bound<PyAny>) -> Option<(DataType, Buffer)> {
    let view = PyUntypedBuffer::get(array).ok()?;
    let data_type = item_type(&view)?;
    let is_aligned = view.buf_ptr().addr().is_multiple_of(view.item_size());
    let is_plain = view.dimensions() == 1 && view.is_c_contiguous() && is_aligned;
    let first = NonNull::new(view.buf_ptr().cast()).filter(|_| is_plain)?;
    let bytes = view.len_bytes();
    let owner = Arc::new(AssertUnwindSafe(view));
    // SAFETY: the view keeps these bytes alive and in place until it is dropped.
    Some((data_type, unsafe { Buffer::from_custom_allocation(first, bytes, owner) }))
}

/// `data_type` must be one of plain numbers.
pub fn array_on(data_type: &DataType, buffer: Buffer) -> ArrayRef {
    macro_rules! array_of {
        ($type:ty) => {
            Arc::new(PrimitiveArray::<$type>::new(buffer.into(), None))
        };
    }
    downcast_integer! {
        data_type => (array_of),
        DataType::Float32 => array_of!(Float32Type),
        _ => array_of!(Float64Type),
    }
}

/// Writable memory that a NumPy array can rest on.
#[pyclass(module = "windrow._native", frozen)]
struct Numbers {
    /// Only NumPy reads or writes it, through `address`.
    buffer: MutableBuffer,
    address: usize,
}

impl From<MutableBuffer> for Numbers {
    fn from(mut buffer: MutableBuffer) -> Self {
        Self { address: buffer.as_mut_ptr().expose_provenance(), buffer }
    }
}

#[pymethods]
impl Numbers {
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let Self { buffer, address } = this.get();
        let first = std::ptr::with_exposed_provenance_mut(*address);
        let bytes = buffer.len() as ffi::Py_ssize_t;
        // SAFETY: Python passes a view to fill. It gets a reference to the object that owns the
        // bytes.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), first, bytes, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// A task copies a tile of so many rows and columns.
const TILE: [usize; 2] = [64, 1024];
/// The columns that are copied for each row of a tile in turn, while their cache lines are at hand.
const STRIP_COLUMNS: usize = 16;

/// The bytes of a matrix's items, row after row. They must take 4 or 8 bytes each, and may have any
/// strides.
///
/// It is several times as fast as NumPy's own copy, which is a transposition without tiles or
/// threads.
#[pyfunction]
pub fn flatten<'py>(matrix: &Bound<'py, PyAny>, threads: usize) -> Result<Bound<'py, PyAny>> {
    let view = PyUntypedBuffer::get(matrix)?;
    let copy = match (view.dimensions(), view.item_size()) {
        (2, 4) => copy_tiles::<u32>,
        (2, 8) => copy_tiles::<u64>,
        _ => return Err(PyValueError::new_err("expected a matrix of 4 or 8 bytes an item").into()),
    };
    Ok(numpy_array(matrix.py(), &DataType::UInt8, copy(matrix.py(), &view, threads)?)?)
}

/// `T` is as wide as the matrix's items.
fn copy_tiles<T: ArrowNativeType>(
    py: Python,
    view: &PyUntypedBuffer,
    threads: usize,
) -> Result<MutableBuffer> {
    let rows = view.shape()[0];
    let columns = view.shape()[1];
    // This thread will free it, and only an allocator's own thread can reuse its pages at once.
    let mut items = Vec::<T>::with_capacity(rows * columns);
    let mut tiles: Vec<Tile<T>> = Vec::new();
    let bands = items.spare_capacity_mut()[..rows * columns].chunks_mut((TILE[0] * columns).max(1));
    for (band, slots) in bands.enumerate() {
        let first_tile = tiles.len();
        let corners = (0..columns).step_by(TILE[1]).map(|column| [band * TILE[0], column]);
        tiles.extend(corners.map(|corner| Tile { corner, rows: Vec::new() }));
        for row in slots.chunks_mut(columns) {
            let parts = tiles[first_tile..].iter_mut().zip(row.chunks_mut(TILE[1]));
            parts.for_each(|(tile, part)| tile.rows.push(part));
        }
    }
    workers::run(py, threads, rows * columns, || {
        for_each_part(tiles, |mut tile| tile.copy(view));
        Ok(())
    })?;
    // SAFETY: the tiles cover all slots, and each has been filled.
    unsafe { items.set_len(rows * columns) };
    Ok(items.into())
}

struct Tile<'a, T> {
    /// The matrix's row and column at which it starts.
    corner: [usize; 2],
    rows: Vec<&'a mut [MaybeUninit<T>]>,
}

impl<T: ArrowNativeType> Tile<'_, T> {
    fn copy(&mut self, view: &PyUntypedBuffer) {
        let width = self.rows[0].len();
        let in_whole_strips = width - width % STRIP_COLUMNS;
        for first in (0..in_whole_strips).step_by(STRIP_COLUMNS) {
            self.copy_strip(view, first..first + STRIP_COLUMNS);
        }
        self.copy_strip(view, in_whole_strips..width);
    }

    #[inline(always)]
    fn copy_strip(&mut self, view: &PyUntypedBuffer, columns: Range<usize>) {
        let row_stride = view.strides()[0];
        let column_stride = view.strides()[1];
        let first_column = (self.corner[1] + columns.start) as isize;
        for (row, slots) in (self.corner[0] as isize..).zip(&mut self.rows) {
            for (column, slot) in (first_column..).zip(&mut slots[columns.clone()]) {
                let offset = row * row_stride + column * column_stride;
                // SAFETY: the row and the column are within the view's shape, so its strides lead
                // to an item, which is as wide as `T`. Any bytes are a valid native value.
                slot.write(unsafe {
                    view.buf_ptr().byte_offset(offset).cast::<T>().read_unaligned()
                });
            }
        }
    }
}
