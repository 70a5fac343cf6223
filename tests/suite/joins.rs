//! Window joins of small tables: their rules, their keys, their SQL and their errors.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use windrow::sql::{Query, parse_joined_expr};
use windrow::{Call, ErrorKind, Function, JoinOrder, JoinPlan, Options, Over, Result};

use crate::example::{Example, array, assert_names, floats, ints, texts};
use crate::memory::{drain, slices};

const KEYS: &str = "PARTITION BY k ORDER BY t";

pub struct Tables {
    pub left: RecordBatch,
    pub right: RecordBatch,
}

fn text(values: &str) -> ArrayRef {
    array(DataType::Utf8, values)
}

/// In time order, the right rows of `a` have the times 8, 10, 15 and 20, and the values 1, 2, 4 and 8.
fn tables() -> Tables {
    let left = [
        ("k", text("a, b, a, c, a")),
        ("t", ints("10, 10, 19, 10, 1")),
        ("x", ints("5, 6, 7, 8, 9")),
    ];
    let right = [
        ("k", text("a, a, b, a, a")),
        ("t", ints("20, 8, 11, 10, 15")),
        ("x", ints("8, 1, 100, 2, 4")),
    ];
    Tables { left: Example::new(left).batch, right: Example::new(right).batch }
}

/// Tables with only a key `k`, and their row numbers `n`.
fn with_keys(left: ArrayRef, right: ArrayRef) -> Tables {
    Tables { left: Example::new([("k", left)]).batch, right: Example::new([("k", right)]).batch }
}

impl Tables {
    #[track_caller]
    pub fn plan(&self, sql: &str, options: &Options) -> Result<JoinPlan> {
        let expr = parse_joined_expr(sql, &self.left.schema(), &self.right.schema()).unwrap();
        JoinPlan::from_exprs(self.left.schema(), self.right.schema(), &[expr.alias("w")], options)
    }

    #[track_caller]
    pub fn evaluate(&self, sql: &str) -> Result<Vec<String>> {
        Ok(texts(&self.plan(sql, &Options::default())?.evaluate(&self.left, &self.right)?[0]))
    }

    #[track_caller]
    fn gives(&self, sql: &str, want: &str) -> &Self {
        assert_eq!(self.evaluate(sql).unwrap().join(", "), want, "{sql}");
        self
    }

    #[track_caller]
    fn refuses(&self, sql: &str, column: Option<&str>, cause: &str) -> &Self {
        assert_names(&self.evaluate(sql).unwrap_err(), ErrorKind::InvalidWindow, column, cause);
        self
    }

    /// The last column of a statement, in which the tables are called `left` and `right`.
    #[track_caller]
    fn statement(&self, sql: &str) -> String {
        let query = Query::parse(sql).unwrap();
        let table = |name: &String| if name == "left" { &self.left } else { &self.right };
        let joined = Vec::from_iter(query.joined_sources().iter().map(table));
        let schemas = Vec::from_iter(joined.iter().map(|batch| batch.schema()));
        let reader = |batch: &RecordBatch| -> Box<dyn RecordBatchReader + Send> {
            Box::new(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
        };
        let readers = joined.into_iter().map(reader).collect();
        let statement = query.prepare_joined(&self.left.schema(), &schemas, |_| None).unwrap();
        let stream = statement.joined_stream(
            self.left.schema(),
            readers,
            JoinOrder::Any,
            &Options::default(),
        );
        let mut values = Vec::new();
        drain(stream.unwrap(), [self.left.clone()], |column| values.extend(texts(column))).unwrap();
        values.join(", ")
    }
}

#[test]
fn a_range_is_measured_from_the_left_rows_own_time() {
    tables()
        .gives(&format!("sum(x) OVER ({KEYS} RANGE 4 PRECEDING)"), "3, null, 4, null, null")
        .gives(
            &format!("count(*) OVER ({KEYS} RANGE BETWEEN CURRENT ROW AND 1 FOLLOWING)"),
            "1, 1, 1, 0, 0",
        )
        .gives(
            &format!("sum(x) OVER ({KEYS} RANGE 3 PRECEDING INCLUDE PREVAILING)"),
            "3, null, 4, null, null",
        )
        .gives(
            &format!("sum(x) OVER ({KEYS} RANGE 4 PRECEDING INCLUDE PREVAILING)"),
            "3, null, 4, null, null",
        )
        .gives(
            &format!("sum(x) OVER ({KEYS} RANGE 5 PRECEDING INCLUDE PREVAILING)"),
            "3, null, 6, null, null",
        );
}

#[test]
fn rows_are_counted_from_the_last_right_row_so_far() {
    tables()
        .gives(&format!("last_value(x) OVER ({KEYS})"), "2, null, 4, null, null")
        .gives(&format!("sum(x) OVER ({KEYS} ROWS 1 PRECEDING)"), "3, null, 6, null, null")
        .gives(&format!("lag(x, 1, -1) OVER ({KEYS})"), "1, -1, 2, -1, -1")
        .gives(&format!("lead(x) OVER ({KEYS})"), "4, 100, 8, null, 1")
        .gives(&format!("diff(x) OVER ({KEYS})"), "1, null, 2, null, null")
        .gives("sum(x) OVER (PARTITION BY k)", "15, 100, 15, null, 15");
}

#[test]
fn without_exact_matches_a_tied_row_is_later() {
    let keys = format!("{KEYS} WITHOUT EXACT MATCHES");
    tables()
        .gives(&format!("last_value(x) OVER ({keys})"), "1, null, 4, null, null")
        .gives(&format!("sum(x) OVER ({keys} RANGE 4 PRECEDING)"), "1, null, 4, null, null")
        .gives(&format!("lead(x) OVER ({keys})"), "2, 100, 8, null, 1");
}

#[test]
fn a_column_is_the_left_tables_outside_a_window_and_the_right_tables_inside() {
    tables()
        .gives(&format!("x - last_value(10 * x) OVER ({KEYS})"), "-15, null, -33, null, null")
        .gives(&format!("sum(x) FILTER (WHERE x > 1) OVER ({KEYS})"), "2, null, 6, null, null")
        .gives("sum(x) OVER (PARTITION BY t % 2)", "11, 11, 104, 11, 104")
        .gives("x + 1", "6, 7, 8, 9, 10");
}

#[test]
fn a_nested_window_sees_the_right_rows_that_no_left_row_matches() {
    let tables = tables();
    let only_a = Tables { left: tables.left.slice(2, 1), ..tables };
    only_a.gives(&format!("last_value(rank() OVER (ORDER BY t)) OVER ({KEYS})"), "4");
    only_a.gives(&format!("max(x - lag(x) OVER (ORDER BY t)) OVER ({KEYS})"), "1");
}

#[test]
fn ranks_are_refused_with_the_reason() {
    let tables = tables();
    for call in
        ["row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()", "ntile(2)"]
    {
        tables.refuses(
            &format!("{call} OVER ({KEYS})"),
            None,
            "a left row has none among the right ones",
        );
    }
    tables.refuses(&format!("lag(x ORDER BY n) OVER ({KEYS})"), None, "an ORDER BY of its own");
}

#[test]
fn keys_match_by_value_across_types() {
    let labels = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
    let stamp = |unit, zone: Option<&str>| DataType::Timestamp(unit, zone.map(Into::into));
    let days = "2024-01-02, null, 2024-01-03";
    let zoned = "2024-01-02T00:00:00Z, null, 2024-01-03T00:00:00Z";
    for (left, right) in [
        (array(labels, "b, null, c"), array(DataType::Utf8View, "null, b")),
        (array(DataType::LargeUtf8, "b, null, c"), text("null, b")),
        (
            array(DataType::UInt64, "7, null, 18446744073709551615"),
            array(DataType::Int8, "null, 7, -1"),
        ),
        (floats("7, null, 7.5"), array(DataType::Int32, "null, 7")),
        (array(DataType::Decimal128(5, 2), "7, null, 7.01"), ints("null, 7")),
        (
            array(DataType::Date32, days),
            array(stamp(TimeUnit::Microsecond, None), "null, 2024-01-02T00:00:00"),
        ),
        (
            array(stamp(TimeUnit::Second, Some("+00:00")), zoned),
            array(stamp(TimeUnit::Nanosecond, Some("+09:00")), "null, 2024-01-02T09:00:00"),
        ),
    ] {
        with_keys(left, right).gives("max(n) OVER (PARTITION BY k)", "2, 1, null");
    }
}

#[test]
fn a_key_that_its_compared_type_would_change_is_an_error() {
    let tables = with_keys(ints("9007199254740993"), floats("9007199254740992"));
    let error = tables.evaluate("count(*) OVER (PARTITION BY k)").unwrap_err();
    assert!(error.to_string().contains("no exact value as DOUBLE"), "{error}");
}

#[test]
fn keys_that_cant_be_compared_are_both_named() {
    let both = "the left table's key `k` can't be matched with the right table's `k`";
    let naive = array(DataType::Timestamp(TimeUnit::Second, None), "2024-01-02T00:00:00");
    let zoned =
        array(DataType::Timestamp(TimeUnit::Second, Some("+00:00".into())), "2024-01-02T00:00:00");
    with_keys(naive, zoned).refuses(
        "count(*) OVER (ORDER BY k)",
        Some("k"),
        "only one of them has a time zone",
    );
    with_keys(text("1"), ints("1"))
        .refuses("count(*) OVER (PARTITION BY k)", Some("k"), both)
        .refuses("count(*) OVER (ORDER BY k)", Some("k"), "they are VARCHAR and BIGINT");
}

#[test]
fn the_left_table_may_spell_its_keys_differently() {
    let Tables { left, right } = tables();
    let plan = |over: Over| {
        let window = Call::new(Function::LastValue).arg("x").over(over).alias("w");
        JoinPlan::new(left.schema(), right.schema(), &[window], &Options::default())
    };
    let over = || Over::new().partition_by("k").order_by("t");
    let columns = plan(over().left_keys(["k", "x"])).unwrap().evaluate(&left, &right).unwrap();
    assert_eq!(texts(&columns[0]).join(", "), "null, null, null, null, 1");
    for (over, cause) in [
        (
            over().left_keys(["k", "day"]),
            "key `day` can't be matched with the right table's `t`; in the left table",
        ),
        (
            Over::new().order_by("day").left_keys(["t"]),
            "key `t` can't be matched with the right table's `day`; in the right table",
        ),
        (over().left_keys(["k"]), "it has 2 keys, but 1 are given"),
    ] {
        let error = plan(over).unwrap_err();
        assert!(error.window() == Some("w") && error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn ordered_categories_keep_their_order_as_values_and_have_none_across_tables() {
    let grades = |grades: [&str; 3]| {
        let column = DictionaryArray::<Int8Type>::from_iter(grades);
        let data_type = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
        let schema = Schema::new(vec![Field::new("k", data_type, true).with_dict_is_ordered(true)]);
        RecordBatch::try_new(Arc::new(schema), vec![Arc::new(column)]).unwrap()
    };
    Tables { left: grades(["high", "none", "low"]), right: grades(["low", "high", "low"]) }
        .gives("max(k) OVER ()", "high, high, high")
        .gives("count(*) OVER (PARTITION BY k)", "1, 0, 2")
        .refuses("count(*) OVER (ORDER BY k)", Some("k"), "an order only within their own table");
}

#[test]
fn a_statement_mixes_tables_and_clauses() {
    let tables = tables();
    let as_of = format!("last_value(x) OVER (FROM 'right' {KEYS})");
    let select = |item: &str, clauses: &str| {
        tables.statement(&format!("SELECT {item} FROM 'left' {clauses}"))
    };
    assert_eq!(select(&format!("{as_of} + sum(x) OVER ()"), ""), "37, null, 39, null, null");
    assert_eq!(
        select(&format!("{as_of} + max(x) OVER (FROM 'left')"), ""),
        "11, null, 13, null, null"
    );
    assert_eq!(select(&format!("sum({as_of}) OVER (ORDER BY n)"), ""), "2, 2, 6, 6, 6");
    assert_eq!(select(&as_of, "WHERE x > 6"), "4, null, null");
    assert_eq!(select("x + 0", &format!("QUALIFY {as_of} > 2")), "7");
    assert_eq!(select(&as_of, "LIMIT 2"), "2, null");
    assert_eq!(
        select(&as_of, "QUALIFY row_number() OVER (PARTITION BY k ORDER BY t DESC) = 1"),
        "null, 4, null"
    );
    let named = format!("WINDOW w AS (FROM 'right' {KEYS}), unused AS (FROM 'left')");
    assert_eq!(select("sum(x) OVER (w ROWS 1 PRECEDING)", &named), "3, null, 6, null, null");
}

#[test]
fn the_clauses_of_a_join_are_refused_in_a_plain_window() {
    let example = Example::new([("x", ints("1"))]);
    example.fails(
        "sum(x) OVER (ORDER BY n WITHOUT EXACT MATCHES)",
        ErrorKind::InvalidWindow,
        None,
        "another table",
    );
    let query = Query::parse("SELECT sum(x) OVER (FROM 'other') FROM 'in'").unwrap();
    let error = query.prepare(&example.batch.schema()).unwrap_err();
    assert!(error.to_string().contains("other"), "{error}");
}

#[test]
fn a_plain_window_includes_the_prevailing_row() {
    Example::new([("t", ints("1, 5, 7, 20")), ("x", ints("1, 2, 4, 8"))])
        .gives("sum(x) OVER (ORDER BY t RANGE 2 PRECEDING INCLUDE PREVAILING)", "1, 3, 6, 12")
        .fails(
            "sum(x) OVER (ORDER BY t ROWS 2 PRECEDING INCLUDE PREVAILING)",
            ErrorKind::InvalidWindow,
            None,
            "RANGE",
        );
}

#[test]
fn a_late_row_of_either_table_is_an_error_that_says_where() {
    for (left, right, cause) in [
        ("1, 3, 2", "1, 2", "row 3 of the left table"),
        // No left row is as late as these right rows.
        ("1, 2", "1, 8, null, 9, 2", "row 5 of the right table"),
    ] {
        let tables = with_keys(ints(left), ints(right));
        let plan = tables.plan("count(*) OVER (ORDER BY k)", &Options::default()).unwrap();
        let right = Vec::from_iter(slices(&tables.right, 2).map(Ok));
        let stream = plan.stream(right, JoinOrder::Time).unwrap();
        assert_names(
            &drain(stream, [tables.left], |_| {}).unwrap_err(),
            ErrorKind::Unsorted,
            Some("k"),
            cause,
        );
    }
}

#[test]
fn in_time_order_a_right_row_may_precede_those_of_its_time_by_a_further_key() {
    let left = Example::new([("t", ints("1")), ("x", ints("0"))]).batch;
    let right = Example::new([("t", ints("1, 2, 2")), ("x", ints("0, 9, 5"))]).batch;
    let tables = Tables { left, right };
    let plan = tables.plan("lead(x) OVER (ORDER BY t, x)", &Options::default()).unwrap();
    let right = Vec::from_iter(slices(&tables.right, 1).map(Ok));
    let mut values = Vec::new();
    drain(plan.stream(right, JoinOrder::Time).unwrap(), [tables.left], |column| {
        values.extend(texts(column))
    })
    .unwrap();
    assert_eq!(values, ["5"]);
}

#[test]
fn a_right_input_that_fails_or_changes_its_columns_is_an_error() {
    let tables = with_keys(ints("1"), ints("1"));
    let plan = tables.plan("count(*) OVER (ORDER BY k)", &Options::default()).unwrap();
    for order in [JoinOrder::Any, JoinOrder::Time] {
        for (batch, cause) in [
            (Err(ArrowError::ComputeError("the source broke".into())), "the source broke"),
            (Ok(Example::new([("k", text("a"))]).batch), "in the right table"),
        ] {
            let stream = plan.stream([Ok(tables.right.clone()), batch], order).unwrap();
            let error = drain(stream, [tables.left.clone()], |_| {}).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
