//! The recorded cases in tests/conformance.
//!
//! Each suite is a table, `NAME.arrow`, and its queries with their results, `NAME.jsonl`. Every suite
//! runs whole and through a stream, and the `random` ones also run shuffled.
//!
//! | Suites | Results from |
//! |---|---|
//! | `random-*` | A row-by-row reading of the SQL definitions, confirmed by PostgreSQL 18 or DuckDB 2.0 |
//! | `spark-*` | Spark 4.3, with result types |
//! | `presto-*` | Trino 434, with result types, leaving out NaN |

use std::fs::{self, File};
use std::path::Path;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_ipc::reader::FileReader;
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use rand::prelude::*;
use serde_json::Value;
use windrow::{Dialect, InputOrder, Options, Plan};

use crate::example::{is_close, texts};

#[test]
fn standard() {
    assert_eq!(check_suites("random-", Dialect::Standard), 48);
}

#[test]
fn presto() {
    assert_eq!(check_suites("presto-", Dialect::Presto), 4);
}

#[test]
fn spark() {
    assert_eq!(check_suites("spark-", Dialect::Spark), 4);
}

/// Gives the number of suites.
fn check_suites(prefix: &str, dialect: Dialect) -> usize {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    let names =
        fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let suites: Vec<_> =
        names.filter(|it| it.starts_with(prefix) && it.ends_with(".jsonl")).collect();
    suites.iter().for_each(|name| check_suite(&folder.join(name), dialect));
    suites.len()
}

fn check_suite(path: &Path, dialect: Dialect) {
    let reader =
        FileReader::try_new(File::open(path.with_extension("arrow")).unwrap(), None).unwrap();
    let schema = reader.schema();
    let table = concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>().unwrap()).unwrap();
    let text = fs::read_to_string(path).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_sorted = lines[0]["is_sorted"] == true;
    let cases = &lines[1..];
    let parse = |case: &Value| windrow::sql::parse_window(case["sql"].as_str().unwrap(), &schema);
    let windows: Vec<_> = cases.iter().map(|case| parse(case).unwrap()).collect();
    let plan = Plan::new(schema.clone(), &windows, &Options::new(dialect)).unwrap();

    let check = |how: &str, rows: &[u32], columns: &[ArrayRef]| {
        assert_eq!(columns.len(), cases.len());
        for (case, column) in cases.iter().zip(columns) {
            check_column(
                &format!("{}, {how}: {}", path.display(), case["sql"]),
                case,
                rows,
                column,
            );
        }
    };
    let mut rng = StdRng::seed_from_u64(text.len() as u64);
    let mut rows: Vec<u32> = (0..table.num_rows() as u32).collect();
    check("whole", &rows, &plan.evaluate(&table).unwrap());
    let order = if is_sorted { InputOrder::sorted() } else { InputOrder::any() };
    let streamed = in_batches(&plan, order, &table, &mut rng);
    check("in batches", &rows, &streamed.columns()[table.num_columns()..]);
    // Only the sorted suites' results don't depend on the order of tied rows.
    if is_sorted {
        rows.shuffle(&mut rng);
        let shuffled = take_record_batch(&table, &UInt32Array::from(rows.clone())).unwrap();
        check("shuffled", &rows, &plan.evaluate(&shuffled).unwrap());
    }
}

fn in_batches(
    plan: &Plan,
    order: InputOrder,
    table: &RecordBatch,
    rng: &mut StdRng,
) -> RecordBatch {
    let mut stream = plan.stream(order).unwrap();
    let mut pushed = 0;
    while pushed < table.num_rows() {
        let size = rng.random_range(0..8).min(table.num_rows() - pushed);
        stream.push(table.slice(pushed, size)).unwrap();
        pushed += size;
    }
    stream.finish().unwrap();
    let batches: Vec<_> = std::iter::from_fn(|| stream.next_batch().unwrap()).collect();
    concat_batches(&stream.schema(), &batches).unwrap()
}

fn check_column(label: &str, case: &Value, rows: &[u32], column: &ArrayRef) {
    if let Some(data_type) = case["type"].as_str() {
        assert_eq!(column.data_type(), &data_type.parse::<DataType>().unwrap(), "{label}");
    }
    assert_eq!(column.len(), rows.len(), "{label}");
    // The files spell decimals as floats, and some whole numbers with a point.
    let is_approximate = column.data_type().is_numeric() && !column.data_type().is_integer();
    for (got, &row) in texts(column).iter().zip(rows) {
        let want = match &case["expect"][row as usize] {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let is_right = *got == want || (is_approximate && is_close(got, &want, 1e-9));
        assert!(is_right, "{label}: row {row} is {got}, not {want}");
    }
}
