//! Worked examples of expressions: their values, types, errors and limits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::{ArrayRef, DurationNanosecondArray};
use arrow_schema::{DataType, TimeUnit};
use windrow::ErrorKind::{InvalidData, InvalidWindow, Limit, Overflow};
use windrow::{Call, Dialect, Expr, Function, InputOrder, Op, Options, Over, Plan, SortedRows};

use crate::example::{Example, array, floats, ints, texts};

fn numbers() -> Example {
    Example::new([
        ("a", ints("7, -7, null, 1099511627776")),
        ("b", array(DataType::Int8, "2, 0, 1, 3")),
        ("x", floats("0.5, NaN, -0.0, null")),
        ("m", array(DataType::Decimal128(5, 2), "1.25, -1.25, 999.99, null")),
        ("u", array(DataType::UInt64, "1, 2, 18446744073709551614, 0")),
        ("s", array(DataType::Utf8View, " 12, ab, null, 007")),
    ])
}

fn evaluate(example: &Example, exprs: &[Expr]) -> windrow::Result<Vec<ArrayRef>> {
    Plan::from_exprs(example.batch.schema(), exprs, &example.options)?.evaluate(&example.batch)
}

#[test]
fn arithmetic_is_exact_but_for_division() {
    numbers()
        .gives("a + b * 2 - -1", "12, -6, null, 1099511627783")
        .gives("a / b", "3.5, -inf, null, 366503875925.3333")
        .gives("a % 4", "3, -3, null, 0")
        .gives("b * 100", "200, 0, 100, 300")
        .gives("m * m + 1", "2.5625, 2.5625, 999981.0001, null")
        .has_type("m * m + 1", DataType::Decimal128(11, 4))
        .gives("u + 1", "2, 3, 18446744073709551615, 1")
        .gives("CASE WHEN n <> 3 THEN u - 2 END", "-1, 0, null, -2")
        .dialect(Dialect::Presto)
        .gives("a / 2", "3, -3, null, 549755813888");
}

#[test]
fn functions_and_casts() {
    numbers()
        .gives("abs(a) * sign(m)", "7, -7, null, null")
        .gives("round(m, 1)", "1.3, -1.3, 1000.0, null")
        .gives("round(a, -1)", "10, -10, null, 1099511627780")
        .gives("round(x * 5)", "3.0, NaN, -0.0, null")
        .gives("ln(exp(b)) + sqrt(power(b, 2))", "4, 0, 2, 6")
        .gives("CAST(m * 2 AS INTEGER)", "3, -3, 2000, null")
        .gives("CAST(n / 2 AS BIGINT)", "0, 1, 2, 2")
        .gives("CASE WHEN s <> 'ab' THEN s::INT END", "12, null, null, 7")
        .fails("s::INT", InvalidData, Some("s"), "`s::INT` at line 1, column 1: 'ab' is no INTEGER")
        .fails("CAST(a AS INT)", Overflow, Some("a"), "overflows INTEGER");
}

#[test]
fn tests_have_three_values_and_floats_compare_as_keys() {
    numbers()
        .gives("a > 0 AND x < 1", "true, false, null, null")
        .gives("a < 0 OR NOT x <> 0", "false, true, true, null")
        .gives("x = x AND x >= 0", "true, true, true, null")
        .gives("a IN (7, NULL)", "true, null, null, null")
        .gives("m NOT BETWEEN -1 AND 1.25", "false, true, true, null")
        .gives("coalesce(a, nullif(b, 1), -1) IS NOT NULL", "true, true, true, true")
        .gives("CASE b WHEN 0 THEN 'none' WHEN 1 THEN 'one' ELSE s END", " 12, none, one, 007");
}

#[test]
fn overflow_follows_the_dialect() {
    let wide = "CAST(m AS DECIMAL(38, 35)) * 2";
    numbers()
        .fails(
            "a * a",
            Overflow,
            Some("a"),
            "`a * a` at line 1, column 1: the result overflows BIGINT",
        )
        .fails("u + 2", Overflow, Some("u"), "BIGINT UNSIGNED")
        .fails(wide, Overflow, Some("m"), "DECIMAL(38, 35)")
        .fails("a % b", InvalidData, Some("b"), "division by zero")
        .dialect(Dialect::Hive)
        .gives("a * a", "49, 49, null, 0")
        .gives(&format!("{wide} IS NULL"), "false, false, true, true")
        .gives("a % b", "1, null, null, 1");
}

#[test]
fn a_row_that_does_not_count_raises_nothing() {
    numbers()
        .gives("sum(CASE WHEN a < 10 THEN a * a END) OVER ()", "98, 98, 98, 98")
        .gives("sum(a * a) FILTER (WHERE a < 10) OVER ()", "98, 98, 98, 98")
        .gives("b <> 0 AND a % b = 1", "true, false, null, true")
        .gives("coalesce(n, a * a, 1 % 0)", "1, 2, 3, 4")
        .gives(
            "sum(CASE WHEN a < 10 THEN a * a END) OVER () + CASE WHEN a < 0 THEN a * a END",
            "null, 147, null, null",
        )
        .fails("CASE WHEN a < 10 THEN a * a END + a * a", Overflow, Some("a"), "overflows")
        .fails("CASE WHEN a * a > 0 THEN 1 END", Overflow, Some("a"), "overflows");
}

#[test]
fn times_move_by_the_calendar_and_subtract_to_durations() {
    let zoned = DataType::Timestamp(TimeUnit::Second, Some("Europe/Berlin".into()));
    Example::new([
        ("t", array(zoned, "2024-03-30T12:00:00, 2024-03-31T00:30:00, null")),
        ("d", array(DataType::Date32, "2024-01-31, 2024-03-31, 1969-12-31")),
    ])
    .gives("t + INTERVAL 1 DAY", "2024-03-31T12:00:00+02:00, 2024-04-01T00:30:00+02:00, null")
    .gives("t + INTERVAL 24 HOUR", "2024-03-31T13:00:00+02:00, 2024-04-01T01:30:00+02:00, null")
    .gives("CAST(t AS DATE) = d", "false, true, null")
    .gives("t >= '2024-03-31'", "false, true, null")
    .gives("(t - lag(t) OVER (ORDER BY n)) / INTERVAL 1 HOUR", "null, 12.5, null")
    .gives(
        "coalesce(t - lag(t) OVER (ORDER BY n), INTERVAL 0 SECOND) > INTERVAL 30 MINUTE",
        "false, true, false",
    )
    .gives(
        "d + INTERVAL 1 MONTH * n",
        "2024-02-29T00:00:00, 2024-05-31T00:00:00, 1970-03-31T00:00:00",
    )
    .gives("d + 1", "2024-02-01, 2024-04-01, 1970-01-01")
    .has_type("d - lag(d) OVER (ORDER BY n)", DataType::Duration(TimeUnit::Second))
    .fails("t < d + INTERVAL 1 HOUR", InvalidWindow, Some("t"), "time zone");
}

#[test]
fn a_length_over_an_integer_keeps_its_nanoseconds() {
    let lengths =
        |nanos: [i64; 3]| -> ArrayRef { Arc::new(DurationNanosecondArray::from(nanos.to_vec())) };
    let example = Example::new([("d", lengths([i64::MAX - 2, -5, 4]))]);
    assert_eq!(&example.evaluate("d / 2").unwrap(), &lengths([i64::MAX / 2, -3, 2]));
    example.fails("d / (n - 1)", InvalidData, Some("n"), "zero");
}

#[test]
fn expressions_stand_wherever_columns_do() {
    numbers()
        .gives("lag(n * 10, 1 + 1, -n) OVER (ORDER BY -n)", "30, 40, -3, -4")
        .gives("count(*) OVER (PARTITION BY n % 2 ORDER BY n)", "1, 1, 2, 2")
        .gives(
            "sum(n) OVER (ORDER BY n ROWS BETWEEN b % 2 PRECEDING AND 2 - 1 FOLLOWING)",
            "3, 5, 9, 7",
        )
        .gives("max(n) FILTER (WHERE b < avg(b) OVER ()) OVER ()", "3, 3, 3, 3")
        .gives("first_value(n ORDER BY abs(b - 1)) OVER ()", "3, 3, 3, 3");
}

#[test]
fn a_computed_nan_can_be_null() {
    let sum = "sum(b / b) OVER ()";
    numbers().gives(sum, "NaN, NaN, NaN, NaN");
    numbers()
        .with(|options| options.computed_nan_as_null = true)
        .gives(sum, "3, 3, 3, 3")
        .gives("count(lag(x) OVER (ORDER BY n)) OVER ()", "2, 2, 2, 2");
}

#[test]
fn a_type_error_names_the_expression_and_its_place() {
    let example = numbers();
    for (sql, place, column, cause) in [
        (
            "n +\n (s * 2)",
            "s * 2",
            "s",
            "`s * 2` at line 2, column 3: `*` doesn't take VARCHAR and BIGINT",
        ),
        ("n + sum(s = a) OVER ()", "s = a", "s", "VARCHAR can't be compared with BIGINT"),
        ("a > 'many'", "a > 'many'", "a", "'many' is no BIGINT"),
        ("NOT a", "NOT a", "a", "NOT takes booleans, not BIGINT"),
        ("coalesce(a, s)", "coalesce(a, s)", "a", "no type holds both BIGINT and VARCHAR"),
        ("1 + abs(a, b)", "abs(a, b)", "a", "abs takes 1 argument, not 2"),
        ("round(x, b)", "round(x, b)", "x", "literal"),
        (
            "1 + sum(nullif(s, '')) OVER ()",
            "sum(nullif(s, '')) OVER ()",
            "nullif(s, '')",
            "sum takes numbers",
        ),
    ] {
        example.fails(sql, InvalidWindow, Some(column), cause);
        assert_eq!(&sql[example.evaluate(sql).unwrap_err().span().unwrap()], place);
    }
}

#[test]
fn equal_subexpressions_are_computed_once() {
    let example = numbers();
    let rows_seen = Arc::new(AtomicUsize::new(0));
    let counter = rows_seen.clone();
    let counted = Expr::from("n").cast_with(DataType::Float64, move |values| {
        counter.fetch_add(values.len(), Relaxed);
        arrow_cast::cast(values, &DataType::Float64)
    });
    let total = |value: Expr| Expr::from(Call::new(Function::Sum).arg(value).over(Over::new()));
    let share = || counted.clone() / total(counted.clone() * 2);
    let exprs = [share(), total(share()) + counted.clone()];
    let columns = evaluate(&example, &exprs).unwrap();
    assert_eq!(texts(&columns[1]), ["1.5", "2.5", "3.5", "4.5"]);
    assert_eq!(rows_seen.load(Relaxed), 4);
    let plan = Plan::from_exprs(example.batch.schema(), &exprs, &example.options).unwrap();
    assert_eq!(plan.explain(&example.batch).unwrap().lines().count(), 2);
    assert_eq!(plan.columns_read(), [0]);
}

#[test]
fn a_users_cast_must_give_its_type() {
    let wrong = Expr::from("n").cast_with(DataType::Utf8, |values| Ok(values.clone()));
    let error = evaluate(&numbers(), &[wrong]).unwrap_err();
    assert!(error.to_string().contains("gave 4 values of Int64, not 4 of Utf8"), "{error}");
}

#[test]
fn depth_has_a_limit_and_sharing_costs_nothing() {
    let example = numbers();
    let chain =
        |depth, step: &dyn Fn(Expr) -> Expr| (1..depth).fold(Expr::from("n"), |expr, _| step(expr));
    let greatest = |expr| Call::new(Function::Max).arg(expr).over(Over::new()).into();
    let mean = |expr: Expr| Op::Coalesce.apply([expr.clone(), expr]);
    for (step, last) in
        [(&greatest as &dyn Fn(Expr) -> Expr, "4"), (&|expr| expr + 1, "259"), (&mean, "4")]
    {
        let deepest = chain(256, step);
        assert_eq!(texts(&evaluate(&example, std::slice::from_ref(&deepest)).unwrap()[0])[3], last);
        let plan = Plan::from_exprs(example.batch.schema(), &[deepest], &example.options).unwrap();
        let mut stream = plan.stream(InputOrder::any()).unwrap();
        stream.push(example.batch.clone()).unwrap();
        stream.finish().unwrap();
        assert_eq!(texts(stream.next_batch().unwrap().unwrap().columns().last().unwrap())[3], last);
        for depth in [258, 100_000] {
            let error = evaluate(&example, &[chain(depth, step)]).unwrap_err();
            assert_eq!(error.kind(), Limit, "{error}");
        }
    }
}

#[test]
fn an_expression_prints_as_text_that_parses_back() {
    let example = numbers();
    for sql in [
        "(a - (b - -1)) * (-(-2))",
        "(NOT (a IS NULL)) OR ((a + 1) IN (1, 2)) OR (s <> 'it''s')",
        "CASE WHEN a < 1 THEN CAST(m AS DECIMAL(9, 1)) ELSE round(x, 2) END",
        "sum(a * 2) FILTER (WHERE b > 0) OVER (PARTITION BY -b ORDER BY rank() OVER () DESC)",
    ] {
        assert_eq!(example.expr(sql).to_string(), sql);
    }
}

#[test]
fn only_a_plan_takes_expressions() {
    let example = numbers();
    let over = Over::new().order_by(Expr::from("a") + 1);
    let error = SortedRows::new(&example.batch, &over, &Options::default()).unwrap_err();
    assert_eq!((error.kind(), error.column()), (InvalidWindow, Some("a + 1")));

    let plan = example.plan(Call::new(Function::Rank).over(over.partition_by("b"))).unwrap();
    assert_eq!((plan.partition_keys(0), plan.order_keys(0)), (Some(vec![2]), None));
    assert_eq!(plan.columns_read(), [1, 2]);
    assert_eq!(plan.partial_top_n(1).unwrap_err().kind(), InvalidWindow);
}
