//! The key under which `windrow._cache` keeps what a call has built.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// Bytes that tell a call's arguments apart, also 1 from True and 0.0 from -0.0. `None` unless all
/// are numbers, text, None or lists of those.
#[pyfunction]
pub fn cache_key(args: &Bound<PyTuple>, kwargs: &Bound<PyDict>) -> Option<Vec<u8>> {
    let mut key = Vec::with_capacity(64);
    args.iter_borrowed().try_for_each(|value| write_argument(&value, &mut key))?;
    for (name, value) in kwargs {
        key.push(b'=');
        write_scalar(&name, &mut key)?;
        write_argument(&value, &mut key)?;
    }
    Some(key)
}

fn write_argument(value: &Bound<PyAny>, key: &mut Vec<u8>) -> Option<()> {
    let Ok(list) = value.cast_exact::<PyList>() else { return write_scalar(value, key) };
    write_word(b'[', list.len() as u64, key);
    list.iter().try_for_each(|item| write_scalar(&item, key))
}

fn write_scalar(value: &Bound<PyAny>, key: &mut Vec<u8>) -> Option<()> {
    if value.is_exact_instance_of::<PyInt>() {
        write_word(b'i', value.extract::<i64>().ok()?.cast_unsigned(), key);
    } else if let Ok(text) = value.cast_exact::<PyString>() {
        let text = text.to_str().ok()?;
        write_word(b's', text.len() as u64, key);
        key.extend(text.as_bytes());
    } else if let Ok(float) = value.cast_exact::<PyFloat>() {
        write_word(b'f', float.value().to_bits(), key);
    } else if let Ok(flag) = value.cast_exact::<PyBool>() {
        write_word(b'b', flag.is_true().into(), key);
    } else {
        value.is_none().then(|| key.push(b'n'))?;
    }
    Some(())
}

fn write_word(tag: u8, word: u64, key: &mut Vec<u8>) {
    key.push(tag);
    key.extend(word.to_le_bytes());
}
