//! The kernel level: index vectors of sorted rows, and one function over any ranges.

use arrow_array::cast::AsArray;
use arrow_array::record_batch;
use arrow_array::types::Int64Type;
use windrow::{Bound, Call, Frame, FrameRanges, Function, Options, Over, SortedRows};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sorted = record_batch!(
        ("shop", Utf8, ["north", "north", "north", "south", "south"]),
        ("day", Int32, [1, 1, 4, 1, 2]),
        ("sales", Int64, [10, 20, 30, 5, 15])
    )?;
    let options = Options::default();
    let total = Call::new(Function::Sum).arg("sales");
    let since_yesterday = Frame::range(Bound::preceding(1), Bound::CurrentRow);
    let over = Over::new().partition_by("shop").order_by("day").frame(since_yesterday);

    let rows = SortedRows::new(&sorted, &over, &options)?;
    let frames = rows.frame_ranges()?;
    println!("partitions  {:?}", rows.partition_offsets());
    println!("peer groups {:?}", rows.peer_offsets());
    println!("frames      {:?} to {:?}", frames.starts(), frames.ends());
    println!("sums        {:?}", &rows.evaluate(&total)?.as_primitive::<Int64Type>().values()[..]);

    let own = FrameRanges::new(vec![0, 2], vec![5, 4])?.evaluate(&total, &sorted, &options)?;
    println!("own ranges  {:?}", &own.as_primitive::<Int64Type>().values()[..]);
    Ok(())
}
