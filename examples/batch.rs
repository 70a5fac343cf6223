//! The batch level: rows in any order in, one column a window out.

use arrow_array::cast::AsArray;
use arrow_array::record_batch;
use arrow_array::types::{Float64Type, Int64Type};
use windrow::{Bound, Call, Frame, Function, Options, Over, Plan, SortKey};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let batch = record_batch!(
        ("shop", Utf8, ["north", "south", "north", "south", "north"]),
        ("day", Int32, [3, 1, 1, 2, 2]),
        ("sales", Int64, [30, 5, 10, 15, 20])
    )?;
    let by_shop = Over::new().partition_by("shop");
    let two_days = Frame::rows(Bound::preceding(1), Bound::CurrentRow);
    let windows = [
        Call::new(Function::Avg).arg("sales").over(by_shop.clone().order_by("day").frame(two_days)),
        Call::new(Function::Rank).over(by_shop.order_by(SortKey::desc("sales"))).alias("place"),
    ];

    let plan = Plan::new(batch.schema(), &windows, &Options::default())?;
    let columns = plan.evaluate(&batch)?;
    println!("{}: {:?}", windows[0].name(), &columns[0].as_primitive::<Float64Type>().values()[..]);
    println!("{}: {:?}", windows[1].name(), &columns[1].as_primitive::<Int64Type>().values()[..]);
    Ok(())
}
