//! Polars' plugin interface, with one function, `windrow`, that gives a struct of results.
//!
//! An expression is lowered by rules that depend on its columns' dtypes, which only Polars' planner
//! knows. So both entry points hand the columns to `windrow._lazy`, which has the same rules as a
//! call on a DataFrame. That holds the GIL while it plans, and not while the library computes.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{ArrayRef, NullArray, make_array, new_empty_array};
use arrow_schema::{DataType, Field};
use pyo3::prelude::*;

use crate::column::Column;
use crate::error::{Failure, Result, catching_panics};

/// Version 0.1 of the interface, with the major number in the upper half.
const VERSION: u32 = 1;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// A Series as Polars passes it. The receiver moves the arrays out, and then releases the rest.
#[repr(C)]
pub struct SeriesExport {
    field: *const FFI_ArrowSchema,
    arrays: *const *mut ManuallyDrop<FFI_ArrowArray>,
    len: usize,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

/// What an export of ours points into.
struct Exported {
    field: FFI_ArrowSchema,
    arrays: Vec<ManuallyDrop<FFI_ArrowArray>>,
    pointers: Vec<*mut ManuallyDrop<FFI_ArrowArray>>,
}

impl SeriesExport {
    fn new(column: &Column) -> Result<Self> {
        let field = FFI_ArrowSchema::try_from(&*column.field)?;
        let export = |chunk: &ArrayRef| ManuallyDrop::new(FFI_ArrowArray::new(&chunk.to_data()));
        let empty = column.chunks.is_empty().then(|| new_empty_array(column.data_type()));
        let arrays = column.chunks.iter().chain(&empty).map(export).collect();
        let exported = Box::into_raw(Box::new(Exported { field, arrays, pointers: Vec::new() }));
        // SAFETY: the box was just made, and nothing else refers to it.
        let Exported { field, arrays, pointers } = unsafe { &mut *exported };
        pointers.extend(arrays.iter_mut().map(std::ptr::from_mut));
        Ok(Self {
            field,
            arrays: pointers.as_ptr(),
            len: pointers.len(),
            release: Some(Self::release_own),
            private_data: exported.cast(),
        })
    }

    unsafe extern "C" fn release_own(this: *mut Self) {
        // SAFETY: Polars releases an export once, and `new` has leaked this box for it.
        unsafe {
            drop(Box::<Exported>::from_raw((*this).private_data.cast()));
            (*this).release = None;
        }
    }

    /// # Safety
    ///
    /// Polars must have passed it, and it must not be used again.
    unsafe fn take_column(&mut self) -> Result<Column> {
        // SAFETY: a live export has a field and `len` arrays, which are ours to move, and then its
        // callback frees what is left.
        let (field, arrays) = unsafe {
            let field = Field::try_from(&*self.field);
            let pointers = std::slice::from_raw_parts(self.arrays, self.len);
            let arrays =
                Vec::from_iter(pointers.iter().map(|&array| ManuallyDrop::take(&mut *array)));
            self.release.inspect(|release| release(self));
            (field?, arrays)
        };
        let import = |array: FFI_ArrowArray| -> Result<ArrayRef> {
            Ok(match field.data_type() {
                // Polars gives it a buffer, which arrow-rs refuses.
                DataType::Null => Arc::new(NullArray::new(array.len())),
                data_type => {
                    // SAFETY: Polars has exported the array with this field.
                    make_array(unsafe { from_ffi_and_data_type(array, data_type.clone()) }?)
                }
            })
        };
        let chunks = arrays.into_iter().map(import).collect::<Result<_>>()?;
        Ok(Column { field: Arc::new(field), chunks })
    }
}

/// Calls a function of `windrow._lazy`, which gives a column of structs.
fn call_python(function: &str, request: &[u8], columns: Vec<Column>) -> Result<Column> {
    let call = |py: Python| {
        py.import("windrow._lazy")?.call_method1(function, (request, columns))?.extract()
    };
    Ok(Python::try_attach(call)
        .ok_or_else(|| Failure::Internal("Python isn't running".to_owned()))??)
}

/// Polars takes a result that wasn't written for a failure, and then asks for its message.
fn keeping_error(work: impl FnOnce() -> Result<()>) {
    if let Err(failure) = catching_panics(work) {
        let message = Python::try_attach(|_| PyErr::from(failure).to_string()).unwrap_or_default();
        LAST_ERROR.set(CString::new(message.replace('\0', "\\0")).unwrap_or_default());
    }
}

#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_version() -> u32 {
    VERSION
}

#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_last_error_message() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

/// The result's field, from those of the arguments.
#[unsafe(no_mangle)]
unsafe extern "C" fn _polars_plugin_field_windrow(
    fields: *const FFI_ArrowSchema,
    field_count: usize,
    result: *mut FFI_ArrowSchema,
    request: *const u8,
    request_bytes: usize,
) {
    keeping_error(|| {
        // SAFETY: Polars lends so many fields for the call.
        let fields = unsafe { std::slice::from_raw_parts(fields, field_count) };
        // SAFETY: it lends so many bytes too.
        let request = unsafe { std::slice::from_raw_parts(request, request_bytes) };
        let empty =
            |field| Ok(Column { field: Arc::new(Field::try_from(field)?), chunks: Vec::new() });
        let columns = fields.iter().map(empty).collect::<Result<_>>()?;
        let field = FFI_ArrowSchema::try_from(&*call_python("plan", request, columns)?.field)?;
        // SAFETY: it points to an empty schema, which owns nothing.
        unsafe { result.write(field) };
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _polars_plugin_windrow(
    args: *mut SeriesExport,
    arg_count: usize,
    request: *const u8,
    request_bytes: usize,
    result: *mut SeriesExport,
    _context: *const c_void,
) {
    keeping_error(|| {
        // SAFETY: Polars hands so many exports over, and doesn't use them again.
        let columns = unsafe {
            let args = std::slice::from_raw_parts_mut(args, arg_count);
            Vec::from_iter(args.iter_mut().map(|arg| arg.take_column()))
        };
        // SAFETY: it lends so many bytes for the call.
        let request = unsafe { std::slice::from_raw_parts(request, request_bytes) };
        let results = call_python("compute", request, columns.into_iter().collect::<Result<_>>()?)?;
        let export = SeriesExport::new(&results)?;
        // SAFETY: it points to an empty export, which owns nothing.
        unsafe { result.write(export) };
        Ok(())
    });
}
