//! Key-value metadata is dropped or mended where it would no longer be true.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use serde_json::{Value, json};

use crate::folder::Folder;
use crate::formats::batch;

/// The value under a key after a statement over files of the columns `a`, `b` and `c`, which have these.
fn carried(key: &str, values: &[Value], sql: &str) -> Option<Value> {
    let folder = Folder::with("t/_SUCCESS", "");
    for (part, value) in values.iter().enumerate() {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
        let rows = batch(Vec::from(["a", "b", "c"].map(|name| (name, numbers.clone()))));
        let metadata = HashMap::from([(key.to_owned(), value.to_string())]);
        let schema = Arc::new(rows.schema().as_ref().clone().with_metadata(metadata));
        folder.write_batches(&format!("t/{part}.parquet"), &[rows.with_schema(schema).unwrap()]);
    }
    folder.query(sql, &["-o", "out.arrow"]).gives("");
    let schema = folder.table("out.arrow").schema();
    Some(serde_json::from_str(schema.metadata().get(key)?).unwrap())
}

const ALL: &str = "SELECT * FROM 't'";

#[test]
fn several_files_keep_what_they_all_say() {
    assert_eq!(carried("day", &[json!(1), json!(1)], ALL), Some(json!(1)));
    assert_eq!(carried("day", &[json!(1), json!(2)], ALL), None);
}

#[test]
fn a_pandas_entry_follows_its_column() {
    let entry = |name, dtype| json!({"name": name, "field_name": name, "numpy_type": dtype});
    let frame =
        |columns: &[Value], index: Value| json!({"columns": columns, "index_columns": index});
    let [a, b] = [entry("a", "Int64"), entry("b", "period[D]")];
    let indexed = [frame(&[a.clone(), b.clone()], json!(["b"]))];
    let renamed = frame(&[a.clone(), entry("b", "Int64")], json!([]));
    assert_eq!(carried("pandas", &indexed, "SELECT a AS b FROM 't'"), Some(renamed));
    let without_b = frame(std::slice::from_ref(&a), json!([]));
    assert_eq!(carried("pandas", &indexed, "SELECT c AS b FROM 't'"), Some(without_b.clone()));
    assert_eq!(carried("pandas", &indexed, "SELECT * FROM 't' LIMIT 1"), Some(indexed[0].clone()));

    let range = json!([{"kind": "range", "start": 5, "stop": 7, "step": 1}]);
    let ranged = |b: Value| frame(&[a.clone(), b], range.clone());
    assert_eq!(carried("pandas", &[ranged(b.clone())], ALL), Some(ranged(b.clone())));
    for clause in ["LIMIT 1", "WHERE a > 1"] {
        let shorter = carried("pandas", &[ranged(b.clone())], &format!("{ALL} {clause}"));
        assert_eq!(shorter.unwrap()["index_columns"], json!([]));
    }
    assert_eq!(carried("pandas", &[ranged(b), ranged(entry("b", "int64"))], ALL), Some(without_b));
}

#[test]
fn geo_says_nothing_of_rows_or_columns_that_have_changed() {
    let geo = |column: Value| json!({"primary_column": "a", "columns": {"a": column}});
    let of_rows = |edge, crs| {
        geo(json!({"crs": crs, "bbox": [0, 0, edge, edge], "geometry_types": ["Point"]}))
    };
    let unknown_rows = Some(geo(json!({"crs": "x", "geometry_types": []})));
    assert_eq!(carried("geo", &[of_rows(1, "x"), of_rows(1, "x")], ALL), Some(of_rows(1, "x")));
    assert_eq!(carried("geo", &[of_rows(1, "x"), of_rows(9, "x")], ALL), unknown_rows);
    for clause in ["LIMIT 1", "WHERE b > 1", "QUALIFY b > avg(b) OVER ()"] {
        assert_eq!(carried("geo", &[of_rows(1, "x")], &format!("{ALL} {clause}")), unknown_rows);
    }
    assert_eq!(carried("geo", &[of_rows(1, "x"), of_rows(1, "y")], ALL), None);
    assert_eq!(carried("geo", &[of_rows(1, "x")], "SELECT b AS a FROM 't'"), None);
    let covered = geo(json!({"covering": {"bbox": {"xmin": ["b", "xmin"]}}}));
    assert_eq!(carried("geo", &[covered], "SELECT a FROM 't'"), Some(geo(json!({}))));
}
