//! The queries and their tables.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use datafusion::arrow::compute::take_record_batch;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

const BATCH_ROWS: usize = 8192;

#[derive(Clone, Copy, PartialEq)]
pub struct Table {
    /// The mean size of a partition. None means one partition.
    partition_rows: Option<usize>,
    pub is_sorted: bool,
}

pub struct Workload {
    pub name: &'static str,
    pub table: Table,
    call: &'static str,
    frame: String,
    partition: Option<&'static str>,
    order: Option<&'static str>,
}

impl Workload {
    /// `t` is unique, and pairs up the rows of two results.
    pub fn sql(&self) -> String {
        let clause = |name, key: Option<&str>| key.map_or(String::new(), |k| format!("{name} {k}"));
        let keys = [clause("PARTITION BY", self.partition), clause("ORDER BY", self.order)];
        format!("SELECT t, {} OVER ({} {}) AS w FROM data", self.call, keys.join(" "), self.frame)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.partition.into_iter().chain(self.order)
    }
}

pub fn workloads() -> Vec<Workload> {
    let sorted = |partition_rows| Table { partition_rows, is_sorted: true };
    let one = sorted(None);
    let mid = sorted(Some(5000));
    let tiny = sorted(Some(10));
    let shuffled = |table| Table { is_sorted: false, ..table };
    let new = |name, table: Table, call, frame: &str| {
        let partition = table.partition_rows.map(|_| "g");
        Workload { name, table, call, frame: frame.to_owned(), partition, order: Some("t") }
    };
    let by_peers = |workload| Workload { order: Some("k"), ..workload };
    let by_text = |workload| Workload { partition: Some("s"), ..workload };
    let rows = |count: usize| format!("ROWS {} PRECEDING", count - 1);
    let running = "ROWS UNBOUNDED PRECEDING";
    let range = "RANGE 1000 PRECEDING";
    let groups = "GROUPS BETWEEN 5 PRECEDING AND 5 FOLLOWING";
    vec![
        new("one/running_sum", one, "sum(i)", running),
        new("one/sum_i64_100", one, "sum(i)", &rows(100)),
        new("one/avg_nulls_100", one, "avg(xn)", &rows(100)),
        new("one/max_10", one, "max(x)", &rows(10)),
        new("one/max_10000", one, "max(x)", &rows(10_000)),
        new("one/stddev_100", one, "stddev_samp(x)", &rows(100)),
        new("one/range_sum", one, "sum(x)", range),
        new("one/range_max", one, "max(x)", range),
        new("one/median_1001", one, "median(x)", &rows(1001)),
        new("one/distinct_100", one, "count(DISTINCT c)", &rows(100)),
        by_peers(new("mid/rank", mid, "rank()", "")),
        new("mid/lag", mid, "lag(x)", ""),
        new("mid/fill_forward", mid, "last_value(xn) IGNORE NULLS", running),
        by_peers(new("mid/peer_sum", mid, "sum(i)", "")),
        new("mid/avg_nulls_100", mid, "avg(xn)", &rows(100)),
        new("mid/max_100", mid, "max(x)", &rows(100)),
        new("mid/range_sum", mid, "sum(x)", range),
        by_peers(new("mid/groups_min", mid, "min(i)", groups)),
        new("tiny/row_number", tiny, "row_number()", ""),
        by_text(new("tiny/row_number_text", tiny, "row_number()", "")),
        new("tiny/running_sum", tiny, "sum(i)", running),
        new("tiny/avg_nulls_3", tiny, "avg(xn)", &rows(3)),
        Workload { order: None, ..new("tiny/whole_sum", tiny, "sum(x)", "") },
        new("shuffled/one_max_100", shuffled(one), "max(x)", &rows(100)),
        new("shuffled/mid_avg_100", shuffled(mid), "avg(xn)", &rows(100)),
        new("shuffled/tiny_running_sum", shuffled(tiny), "sum(i)", running),
        by_text(new("shuffled/mid_row_number_text", shuffled(mid), "row_number()", "")),
    ]
}

impl Table {
    /// Batches that own their buffers, as a scan's do.
    pub fn generate(self, rows: usize) -> Vec<RecordBatch> {
        let mut rng = StdRng::seed_from_u64(1);
        let partitions = (rows / self.partition_rows.unwrap_or(rows)).max(1) as i64;
        let mut integers = |range: std::ops::Range<i64>| -> Vec<i64> {
            (0..rows).map(|_| rng.random_range(range.clone())).collect()
        };
        let mut g = integers(0..partitions);
        let mut t = integers(1..20);
        let i = integers(-1_000_000..1_000_000);
        let c = integers(0..200);
        g.sort_unstable();
        (1..rows).for_each(|row| t[row] += t[row - 1]);
        let s = StringArray::from_iter_values(g.iter().map(|g| format!("customer-{g:09}")));
        let k = t.iter().map(|t| t / 40).collect();
        let mut floats = |share_null| -> ArrayRef {
            let mut draw = || (!rng.random_bool(share_null)).then(|| rng.random_range(55.0..145.0));
            Arc::new((0..rows).map(|_| draw()).collect::<Float64Array>())
        };
        let others = [("s", Arc::new(s) as ArrayRef), ("x", floats(0.0)), ("xn", floats(0.1))];
        let integers = [("g", g), ("t", t), ("k", k), ("i", i), ("c", c)]
            .map(|(name, values)| (name, Arc::new(Int64Array::from(values)) as ArrayRef));
        let table = RecordBatch::try_from_iter(integers.into_iter().chain(others)).unwrap();

        let mut order: Vec<u64> = (0..rows as u64).collect();
        if !self.is_sorted {
            order.shuffle(&mut rng);
        }
        let batch = |rows: &[u64]| take_record_batch(&table, &UInt64Array::from(rows.to_vec()));
        order.chunks(BATCH_ROWS).map(|rows| batch(rows).unwrap()).collect()
    }
}
