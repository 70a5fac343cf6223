//! Values to Arrow arrays, laid out as awkwardly as Arrow allows.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::DataType::{self, *};
use arrow_schema::{UnionFields, UnionMode};
use fastrand::Rng;

use super::{Value, types};

/// An array of these values. Chance decides whether it is a slice of a longer one, what lies
/// under its nulls, how its dictionary is arranged and where its runs are cut.
pub(crate) fn encode(values: &[Value], data_type: &DataType, rng: &mut Rng) -> ArrayRef {
    if values.is_empty() || rng.bool() {
        return whole(values, data_type, rng);
    }
    let before = rng.usize(..12);
    let after = rng.usize(..3);
    let mut padding = |count| -> Vec<Value> {
        (0..count).map(|_| values[rng.usize(..values.len())].clone()).collect()
    };
    let padded = [padding(before), values.to_vec(), padding(after)].concat();
    whole(&padded, data_type, rng).slice(before, values.len())
}

fn whole(values: &[Value], data_type: &DataType, rng: &mut Rng) -> ArrayRef {
    let builder = match data_type {
        Null => return Arc::new(NullArray::new(values.len())),
        Dictionary(keys, entries) => dictionary(values, keys, entries, rng),
        RunEndEncoded(ends, runs) => run_ends(values, ends.data_type(), runs.data_type(), rng),
        Union(fields, mode) => union(values, fields, *mode, rng),
        _ => with_nulls(values, &junk(data_type), data_type, rng),
    };
    let data = builder.data_type(data_type.clone()).len(values.len()).build();
    make_array(data.expect("a valid array"))
}

/// Under each null lies `junk`, or another row's value.
fn with_nulls(
    values: &[Value],
    junk: &Value,
    data_type: &DataType,
    rng: &mut Rng,
) -> ArrayDataBuilder {
    let mut filler =
        || Some(&values[rng.usize(..values.len())]).filter(|it| !it.is_null() && rng.bool());
    let filled = values.iter().map(|it| if it.is_null() { filler().unwrap_or(junk) } else { it });
    let filled: Vec<&Value> = filled.collect();
    let nulls: NullBuffer = values.iter().map(|value| !value.is_null()).collect();
    without_nulls(&filled, data_type, rng).nulls(Some(nulls))
}

/// What does the most harm if it is read from under a null.
fn junk(data_type: &DataType) -> Value {
    match data_type {
        Boolean => Value::Bool(true),
        FixedSizeBinary(size) => Value::Bytes(vec![0xff; *size as usize]),
        FixedSizeList(_, size) => Value::List(vec![Value::Null; *size as usize]),
        Struct(fields) => Value::List(vec![Value::Null; fields.len()]),
        _ if data_type.is_nested() => Value::List(Vec::new()),
        _ if data_type.is_floating() => Value::Float(f64::NAN),
        _ if data_type.is_primitive() => match types::interval_parts(data_type) {
            Some(parts) => Value::Interval(vec![Value::int(-1); parts.len()]),
            None => Value::Int(types::limits(data_type).1),
        },
        _ => Value::Bytes(b"junk of more than twelve bytes".to_vec()),
    }
}

fn without_nulls(values: &[&Value], data_type: &DataType, rng: &mut Rng) -> ArrayDataBuilder {
    let builder = ArrayData::builder(data_type.clone());
    let strings = || values.iter().map(|value| value.as_bytes());
    let lengths = || values.iter().map(|value| value.as_list().len());
    let ends = || {
        lengths().scan(0, |end, length| {
            *end += length;
            Some(*end)
        })
    };
    let mut items = |item_type| {
        let items: Vec<Value> = values.iter().flat_map(|value| value.as_list()).cloned().collect();
        encode(&items, item_type, rng).to_data()
    };
    match data_type {
        Boolean => {
            let bits = values.iter().map(|value| matches!(value, Value::Bool(true)));
            builder.add_buffer(bits.collect())
        }
        Utf8 | Binary => BinaryArray::from_iter_values(strings()).into_data().into_builder(),
        LargeUtf8 | LargeBinary => {
            LargeBinaryArray::from_iter_values(strings()).into_data().into_builder()
        }
        Utf8View | BinaryView => {
            BinaryViewArray::from_iter_values(strings()).into_data().into_builder()
        }
        FixedSizeBinary(_) => builder.add_buffer(aligned(strings().flatten().copied().collect())),
        List(item) | Map(item, _) => builder
            .add_buffer([0].into_iter().chain(ends()).map(|end| end as i32).collect())
            .add_child_data(items(item.data_type())),
        LargeList(item) => builder
            .add_buffer([0].into_iter().chain(ends()).map(|end| end as i64).collect())
            .add_child_data(items(item.data_type())),
        ListView(item) => builder
            .add_buffer(ends().zip(lengths()).map(|(end, length)| (end - length) as i32).collect())
            .add_buffer(lengths().map(|length| length as i32).collect())
            .add_child_data(items(item.data_type())),
        LargeListView(item) => builder
            .add_buffer(ends().zip(lengths()).map(|(end, length)| (end - length) as i64).collect())
            .add_buffer(lengths().map(|length| length as i64).collect())
            .add_child_data(items(item.data_type())),
        FixedSizeList(item, _) => builder.add_child_data(items(item.data_type())),
        Struct(fields) => fields.iter().enumerate().fold(builder, |builder, (index, field)| {
            let child: Vec<Value> = values.iter().map(|it| it.as_list()[index].clone()).collect();
            builder.add_child_data(encode(&child, field.data_type(), rng).to_data())
        }),
        _ => {
            let mut bytes = Vec::new();
            for value in values {
                bytes.extend(primitive_bytes(value, data_type));
            }
            builder.add_buffer(aligned(bytes))
        }
    }
}

fn aligned(bytes: Vec<u8>) -> Buffer {
    let mut buffer = MutableBuffer::new(bytes.len());
    buffer.extend_from_slice(&bytes);
    buffer.into()
}

fn primitive_bytes(value: &Value, data_type: &DataType) -> Vec<u8> {
    match (value, data_type) {
        (Value::Float(value), Float16) => half::f16::from_f64(*value).to_le_bytes().to_vec(),
        (Value::Float(value), Float32) => (*value as f32).to_le_bytes().to_vec(),
        (Value::Float(value), _) => value.to_le_bytes().to_vec(),
        (Value::List(parts) | Value::Interval(parts), _) => {
            let widths = types::interval_parts(data_type).expect("an interval");
            let parts = parts.iter().zip(widths);
            parts.flat_map(|(part, &width)| types::low_bytes(part.as_int(), width)).collect()
        }
        _ => types::low_bytes(value.as_int(), types::width(data_type)),
    }
}

/// Entries may repeat, be null or go unused.
fn dictionary(
    values: &[Value],
    key_type: &DataType,
    entry_type: &DataType,
    rng: &mut Rng,
) -> ArrayDataBuilder {
    let mut entries = vec![Value::Null; rng.usize(..2)];
    let mut keys = Vec::new();
    for value in values {
        let known = entries.iter().take(32).position(|entry| entry == value);
        keys.push(match known.filter(|_| rng.u8(..4) > 0) {
            _ if value.is_null() && rng.bool() => Value::Null,
            Some(key) => Value::int(key),
            None => {
                entries.push(value.clone());
                Value::int(entries.len() - 1)
            }
        });
    }
    with_nulls(&keys, &junk(key_type), key_type, rng)
        .add_child_data(encode(&entries, entry_type, rng).to_data())
}

/// Neighbouring runs may hold the same value.
fn run_ends(
    values: &[Value],
    end_type: &DataType,
    value_type: &DataType,
    rng: &mut Rng,
) -> ArrayDataBuilder {
    let is_end = |&end: &usize| values.get(end) != Some(&values[end - 1]) || rng.u8(..5) == 0;
    let ends: Vec<usize> = (1..=values.len()).filter(is_end).collect();
    let runs: Vec<Value> = ends.iter().map(|end| values[end - 1].clone()).collect();
    let ends: Vec<Value> = ends.into_iter().map(Value::int).collect();
    ArrayData::builder(Null)
        .add_child_data(whole(&ends, end_type, rng).to_data())
        .add_child_data(encode(&runs, value_type, rng).to_data())
}

/// A union's value is its variant's id and that variant's value. A null is in any variant.
fn union(
    values: &[Value],
    fields: &UnionFields,
    mode: UnionMode,
    rng: &mut Rng,
) -> ArrayDataBuilder {
    let ids: Vec<i8> = fields.iter().map(|(id, _)| id).collect();
    let mut variants = Vec::new();
    let mut offsets = Vec::new();
    let mut children = vec![Vec::new(); ids.len()];
    for value in values {
        let (variant, value) = match value {
            Value::List(parts) => {
                let variant = ids.iter().position(|&id| Value::int(id) == parts[0]);
                (variant.expect("a variant"), &parts[1])
            }
            null => (rng.usize(..ids.len()), null),
        };
        variants.push(ids[variant]);
        offsets.push(children[variant].len() as i32);
        for (index, child) in children.iter_mut().enumerate() {
            if index == variant || mode == UnionMode::Sparse {
                child.push(if index == variant { value.clone() } else { Value::Null });
            }
        }
    }
    let mut buffers = vec![Buffer::from_vec(variants)];
    buffers.extend((mode == UnionMode::Dense).then(|| Buffer::from_vec(offsets)));
    let children = children.iter().zip(fields.iter());
    let children =
        children.map(|(values, (_, field))| encode(values, field.data_type(), rng).to_data());
    ArrayData::builder(Null).buffers(buffers).child_data(children.collect())
}
