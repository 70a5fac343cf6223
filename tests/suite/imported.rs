//! Batches whose buffers have hidden sizes.

use std::ptr::NonNull;
use std::sync::{Arc, Weak};

use arrow_array::{ArrayRef, RecordBatch, make_array};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use windrow::InputOrder;

use crate::example::{Example, array, texts};

/// The same data, all of whose buffers keep `owner` alive, as those of an import do.
fn owned_by(data: ArrayData, owner: &Arc<()>) -> ArrayData {
    let wrap = |buffer: &Buffer| {
        let start = NonNull::new(buffer.as_ptr().cast_mut()).unwrap();
        let owner = Arc::new((buffer.clone(), owner.clone()));
        // SAFETY: the owner holds the buffer that has these bytes.
        unsafe { Buffer::from_custom_allocation(start, buffer.len(), owner) }
    };
    let buffers = data.buffers().iter().map(wrap).collect();
    let children = data.child_data().iter().map(|it| owned_by(it.clone(), owner)).collect();
    data.into_builder().buffers(buffers).child_data(children).build().unwrap()
}

fn imported(batch: &RecordBatch) -> (RecordBatch, Weak<()>) {
    let owner = Arc::new(());
    let columns = batch.columns().iter().map(|it| make_array(owned_by(it.to_data(), &owner)));
    (RecordBatch::try_new(batch.schema(), columns.collect()).unwrap(), Arc::downgrade(&owner))
}

#[test]
fn a_stream_keeps_few_of_them_alive() {
    let words = ["a text that no view holds inline", "b"].repeat(100).join(", ");
    let of_type = |data_type| array(data_type, &words);
    let labels = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
    let lists =
        arrow_cast::cast(&of_type(DataType::Utf8View), &DataType::new_list(labels.clone(), true));
    let example = Example::new([
        ("s", of_type(DataType::Utf8)),
        ("v", of_type(DataType::Utf8View)),
        ("e", of_type(labels)),
        ("l", lists.unwrap()),
    ]);
    for sql in [
        "sum(n) OVER ()",
        "lead(v, 70) OVER (ORDER BY n)",
        "lag(s, 150) OVER (ORDER BY n)",
        "max(e) OVER (ORDER BY n ROWS 99 PRECEDING)",
        "first_value(l) OVER (ORDER BY n ROWS 99 PRECEDING)",
        "median(n) OVER (ORDER BY n RANGE 99 PRECEDING)",
    ] {
        for order in [InputOrder::sorted(), InputOrder::any()] {
            let plan = example.plan(example.window(sql)).unwrap();
            let mut stream = plan.stream(order).unwrap().with_imported_input();
            let mut owners = Vec::new();
            let mut results = Vec::new();
            for first in (0..=200).step_by(4) {
                if first < 200 {
                    let (batch, owner) = imported(&example.batch.slice(first, 4));
                    owners.push(owner);
                    stream.push(batch).unwrap();
                } else {
                    stream.finish().unwrap();
                }
                while let Some(batch) = stream.next_batch().unwrap() {
                    results.extend(texts(batch.columns().last().unwrap()));
                }
                let alive = owners.iter().filter(|owner| owner.strong_count() > 0).count();
                assert!(alive <= 4, "{sql} keeps {alive} batches");
            }
            assert_eq!(results, texts(&example.evaluate(sql).unwrap()), "{sql}");
        }
    }
}

#[test]
fn those_that_flow_through_are_not_copied() {
    let example = Example::new([("s", array(DataType::Utf8, &["a"; 40].join(", ")))]);
    let plan = example.plan(example.window("lead(n) OVER (ORDER BY n)")).unwrap();
    let mut stream = plan.stream(InputOrder::sorted()).unwrap().with_imported_input();
    let address = |column: &ArrayRef| column.to_data().buffers()[1].as_ptr();
    for first in (0..40).step_by(4) {
        stream.push(example.batch.slice(first, 4)).unwrap();
        while let Some(batch) = stream.next_batch().unwrap() {
            assert_eq!(address(batch.column(1)), address(example.batch.column(1)));
        }
    }
    assert_eq!(stream.metrics().output_rows, 39);
}
