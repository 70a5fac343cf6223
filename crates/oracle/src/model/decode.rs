//! Arrow arrays to values.

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_run_array};
use arrow_schema::DataType::{self, *};
use num_traits::ToPrimitive;

use super::{Value, types};

/// The values that an array stands for.
pub(crate) fn decode(array: &dyn Array) -> Vec<Value> {
    let each = |read: &dyn Fn(usize) -> Value| -> Vec<Value> {
        (0..array.len())
            .map(|row| if array.is_null(row) { Value::Null } else { read(row) })
            .collect()
    };
    let bytes = |bytes: &[u8]| Value::Bytes(bytes.to_vec());
    let list = |items: &dyn Array| Value::List(decode(items));
    match array.data_type() {
        Null => vec![Value::Null; array.len()],
        Boolean => each(&|row| Value::Bool(array.as_boolean().value(row))),
        Utf8 => each(&|row| bytes(array.as_string::<i32>().value(row).as_bytes())),
        LargeUtf8 => each(&|row| bytes(array.as_string::<i64>().value(row).as_bytes())),
        Utf8View => each(&|row| bytes(array.as_string_view().value(row).as_bytes())),
        Binary => each(&|row| bytes(array.as_binary::<i32>().value(row))),
        LargeBinary => each(&|row| bytes(array.as_binary::<i64>().value(row))),
        BinaryView => each(&|row| bytes(array.as_binary_view().value(row))),
        FixedSizeBinary(_) => each(&|row| bytes(array.as_fixed_size_binary().value(row))),
        List(_) => each(&|row| list(&array.as_list::<i32>().value(row))),
        LargeList(_) => each(&|row| list(&array.as_list::<i64>().value(row))),
        ListView(_) => each(&|row| list(&array.as_list_view::<i32>().value(row))),
        LargeListView(_) => each(&|row| list(&array.as_list_view::<i64>().value(row))),
        Union(..) => each(&|row| match decode(&array.as_union().value(row)).remove(0) {
            Value::Null => Value::Null,
            value => Value::List(vec![Value::int(array.as_union().type_id(row)), value]),
        }),
        FixedSizeList(..) => each(&|row| list(&array.as_fixed_size_list().value(row))),
        Map(..) => each(&|row| list(&array.as_map().value(row))),
        Struct(_) => {
            let fields: Vec<_> = array.as_struct().columns().iter().map(|it| decode(it)).collect();
            each(&|row| Value::List(fields.iter().map(|field| field[row].clone()).collect()))
        }
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = decode(dictionary.keys());
            let entries = decode(dictionary.values());
            each(&|row| entries[keys[row].as_int().to_usize().expect("a key")].clone())
        }
        RunEndEncoded(..) => downcast_run_array! {
            array => {
                let runs = decode(array.values());
                (0..array.len()).map(|row| runs[array.get_physical_index(row)].clone()).collect()
            },
            other => unreachable!("{other} has runs"),
        },
        data_type => {
            let data = array.to_data();
            let width = types::width(data_type);
            let stored = &data.buffers()[0][data.offset() * width..];
            each(&|row| primitive(&stored[row * width..][..width], data_type))
        }
    }
}

fn primitive(mut bytes: &[u8], data_type: &DataType) -> Value {
    let sized = "the type's width";
    match (data_type, types::interval_parts(data_type)) {
        (Float16, _) => Value::Float(half::f16::from_le_bytes([bytes[0], bytes[1]]).into()),
        (Float32, _) => Value::Float(f32::from_le_bytes(bytes.try_into().expect(sized)).into()),
        (Float64, _) => Value::Float(f64::from_le_bytes(bytes.try_into().expect(sized))),
        (_, Some(widths)) => {
            let parts = widths.iter().map(|&width| bytes.split_off(..width).expect(sized));
            Value::Interval(
                parts.map(|part| Value::Int(types::from_bytes(part, data_type))).collect(),
            )
        }
        _ => Value::Int(types::from_bytes(bytes, data_type)),
    }
}
