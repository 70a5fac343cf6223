//! Worked examples of moments, products and weighted averages. Those on [`series`] are what pandas
//! or DuckDB gives.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use windrow::{Dialect, ErrorKind, InputOrder, testing};

use crate::example::{Example, array, floats, ints, is_close, texts};

const LAST_TWO: &str = "OVER (ORDER BY n ROWS 1 PRECEDING)";
const LAST_FIVE: &str = "OVER (ORDER BY n ROWS 4 PRECEDING)";
const RUNNING: &str = "OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)";

fn series() -> Example {
    Example::new([
        ("x", floats("1, 4, null, 2, 8, 5")),
        ("y", floats("2, 1, 7, null, 3, 9")),
        ("t", ints("0, 1, 3, 4, 4, 9")),
    ])
}

fn column(values: ArrayRef) -> Example {
    Example::new([("x", values)])
}

#[test]
fn integers_and_decimals_keep_their_digits() {
    let far = |zeros: usize, data_type| {
        let values = ["000", "010", "020", "300"].map(|last| format!("175{:0zeros$}{last}", 0));
        column(array(data_type, &values.join(", ")))
    };
    let examples = [
        far(13, DataType::Int64),
        far(30, DataType::Decimal128(38, 0)),
        far(69, DataType::Decimal256(76, 0)),
    ];
    let last_three = "OVER (ORDER BY n ROWS 2 PRECEDING)";
    for example in examples {
        example
            .gives(&format!("var_samp(x) {last_three}"), "null, 50, 100, 27100")
            .gives(&format!("regr_slope(x, n) {last_three}"), "null, 10, 10, 145")
            .gives(&format!("kurtosis_pop(x) {last_three}"), "null, -2, -1.5, -1.5")
            .gives(&format!("ewm_var(x, alpha => 0.5) {LAST_TWO}"), "null, 50, 50, 39200");
    }
}

#[test]
fn a_result_that_fits_neither_overflows_nor_underflows() {
    for size in ["3e180", "3e-180", "1.7e308"] {
        column(floats(&format!("{size}, -{size}")))
            .gives("stddev_pop(x) OVER ()", &format!("{size}, {size}"))
            .gives("corr(x, n) OVER ()", "-1, -1")
            .gives("kurtosis_pop(x) OVER ()", "-2, -2")
            .gives(&format!("weighted_avg(x, x) {LAST_TWO}"), &format!("{size}, null"));
    }
}

#[test]
fn a_value_outside_a_frame_changes_none_of_its_bits() {
    const ROWS: usize = 7003;
    const CHANGED: usize = ROWS - 21;
    let bits = |changed: f64, sql: &str| {
        let value =
            |row: usize| if row == CHANGED { changed } else { (row * row % 1009) as f64 / 7.0 };
        let example = column(Arc::new(Float64Array::from_iter_values((0..ROWS).map(value))));
        let results = example.evaluate(sql).unwrap();
        let results = results.as_primitive::<Float64Type>().iter().take(CHANGED);
        Vec::from_iter(results.map(|result| result.map(f64::to_bits)))
    };
    let calls = [
        "stddev(x)",
        "corr(x, n)",
        "kurtosis(x)",
        "weighted_avg(x, n)",
        "ewm_var(x, alpha => 0.3)",
    ];
    let check = |sql: &str, changes: &[f64]| {
        let plain = bits(1.0, sql);
        changes
            .iter()
            .for_each(|&changed| assert!(bits(changed, sql) == plain, "{changed:e} in {sql}"));
    };
    for call in calls {
        for start in ["49", "UNBOUNDED"] {
            check(&format!("{call} OVER (ORDER BY n ROWS {start} PRECEDING)"), &[1e300]);
        }
    }
    check("stddev(x) OVER (ORDER BY n ROWS 5000 PRECEDING)", &[1e300]);
    for order in ["ORDER BY n", ""] {
        let rare = [1e300, 1e-300, f64::INFINITY, f64::NAN];
        check(&format!("avg(x) OVER ({order} ROWS 49 PRECEDING)"), &rare);
        check(&format!("ewm_avg(x, alpha => 0.3) OVER ({order} ROWS UNBOUNDED PRECEDING)"), &rare);
    }
}

#[test]
fn regression_skips_pairs_with_a_null() {
    let results = [
        ("count", "1, 2, 2, 2, 3, 3"),
        ("avgx", "1, 2.5, 2.5, 2.5, 4.33333333333, 5.66666666667"),
        ("avgy", "2, 1.5, 1.5, 1.5, 2, 4.33333333333"),
        ("sxx", "0, 4.5, 4.5, 4.5, 24.6666666667, 8.66666666667"),
        ("syy", "0, 0.5, 0.5, 0.5, 2, 34.6666666667"),
        ("sxy", "0, -1.5, -1.5, -1.5, 4, -0.666666666667"),
        ("intercept", "null, 2.3333333333, 2.3333333333, 2.3333333333, 1.2972972973, 4.7692307692"),
        ("r2", "null, 1, 1, 1, 0.324324324324, 0.00147928994083"),
    ];
    for (name, wanted) in results {
        series().gives(&format!("regr_{name}(y, x) {LAST_FIVE}"), wanted);
    }
    column(ints("7, 7"))
        .gives("regr_r2(x, n) OVER ()", "1, 1")
        .gives("regr_r2(n, x) OVER ()", "null, null");
}

#[test]
fn skewness_and_kurtosis_need_enough_unequal_values() {
    let kurtosis = format!("kurtosis(x) {LAST_FIVE}");
    series()
        .gives(
            &format!("skewness(x) {LAST_FIVE}"),
            "null, null, null, 0.935219529583, 1.13762436696, 0.56",
        )
        .gives(&kurtosis, "null, null, null, null, 0.757655954631, 0.928")
        .dialect(Dialect::Spark)
        .gives(&kurtosis, "null, -2, -2, -1.5, -1.098979206049, -1.07626666667");
    column(floats("0.1, 0.1, 0.1")).gives("skewness_pop(x) OVER ()", "null, null, null");
}

#[test]
fn a_product_forgets_a_zero_and_outlasts_huge_partial_products() {
    column(floats("2, 0, 3, null, -4")).gives(&format!("product(x) {LAST_TWO}"), "2, 0, 0, 3, -4");
    column(floats("1e200, 1e200, 1e-300, 1e-300, 1e-300, 1e250"))
        .gives("product(x) OVER (ORDER BY n)", "1e200, inf, 1e100, 1e-200, 0, 1e-250");
}

#[test]
fn a_weighted_average_is_null_only_if_its_weights_cancel() {
    series().gives(&format!("weighted_avg(x, y) {LAST_FIVE}"), "1, 2, 2, 2, 5, 5.61538461538");
    let weights = ints("9000000000000000001, -9000000000000000000, -1");
    Example::new([("x", ints("0, 0, 5")), ("w", weights)])
        .gives("weighted_avg(x, w) OVER (ORDER BY n)", "0, 0, null");
}

#[test]
fn times_have_averages() {
    let average = &format!("avg(x) {LAST_TWO}");
    column(array(DataType::Date32, "2020-01-01, 2020-01-02"))
        .gives(average, "2020-01-01T00:00:00, 2020-01-01T12:00:00");
    let seconds = DataType::Timestamp(TimeUnit::Second, None);
    column(array(seconds, "1960-01-01T00:00:01, 1960-01-01T00:00:02"))
        .gives(average, "1960-01-01T00:00:01, 1960-01-01T00:00:02");
    let durations = arrow_cast::cast(&ints("10, 17"), &DataType::Duration(TimeUnit::Second));
    column(durations.unwrap()).gives(&format!("stddev_samp(x) {LAST_TWO}"), "null, PT5S");
}

#[test]
fn intervals_and_booleans_add_up() {
    let intervals = DataType::Interval(IntervalUnit::MonthDayNano);
    column(array(intervals.clone(), "1 month, 2 days, 1 day 2 hours"))
        .gives(&format!("sum(x) {LAST_TWO}"), "1 mons, 1 mons 2 days, 3 days 2 hours")
        .gives(&format!("avg(x) {LAST_TWO}"), "1 mons, 16 days, 1 days 13 hours")
        .fails("sum(DISTINCT x) OVER ()", ErrorKind::InvalidWindow, Some("x"), "DISTINCT");
    let overflowing = column(array(intervals, "2147483647 days, 1 day"));
    overflowing.fails("sum(x) OVER ()", ErrorKind::Overflow, Some("x"), "overflows");
    column(array(DataType::Boolean, "null, true, false, true"))
        .gives("sum(x) OVER (ORDER BY n)", "null, 1, 1, 2");
}

#[test]
fn exponential_means_are_those_of_pandas() {
    let by_alpha = [
        "2.76470588235, 2.76470588235, 2.3475177305, 4.82331041128, 4.89131581074",
        "2.76470588235, 2.76470588235, 2.41552511416, 4.62021318595, 4.75716706934",
        "1.9, 1.9, 1.93797468354, 3.75658227848, 4.12960759494",
        "1.9, 1.9, 1.93, 3.751, 4.1257",
    ];
    let by_half_life = [
        "2.75735931288, 2.75735931288, 2.28505866027, 4.48011306567, 4.83613963746",
        "2.75735931288, 2.75735931288, 2.41421356237, 4.15590375816, 4.69459401143",
        "1.87867965644, 1.87867965644, 1.95710678119, 1.95710678119, 4.46208739264",
        "1.87867965644, 1.87867965644, 1.91421356237, 1.91421356237, 4.45450487117",
    ];
    let settings = [(true, "RESPECT"), (true, "IGNORE"), (false, "RESPECT"), (false, "IGNORE")];
    for (decay, results) in [("alpha => 0.3", by_alpha), ("half_life => 2", by_half_life)] {
        for ((adjust, nulls), wanted) in settings.into_iter().zip(results) {
            let call = format!("ewm_avg(x, {decay}, adjust => {adjust}) {nulls} NULLS");
            for window in [RUNNING, "OVER (ORDER BY t ROWS 5 PRECEDING)"] {
                series().gives(&format!("{call} {window}"), &format!("1, {wanted}"));
            }
        }
    }
}

#[test]
fn a_task_that_starts_far_into_a_series_forgets_nothing_that_matters() {
    const ROWS: usize = 1000;
    let last_mean = |first: f64| {
        let values = (0..ROWS).map(|row| if row == 0 { first } else { 0.0 });
        let example = column(Arc::new(Float64Array::from_iter_values(values)))
            .with(|options| *options = testing::with_block_rows(options.clone(), 16));
        let sql = "ewm_avg(x, alpha => 0.5, adjust => false) OVER (ORDER BY n)";
        example.evaluate(sql).unwrap().as_primitive::<Float64Type>().value(ROWS - 1)
    };
    assert!(last_mean(f64::NAN).is_nan());
    assert_eq!(last_mean(2_f64.powi(1000)), 2.0);
}

#[test]
fn a_stream_forgets_nothing_that_matters() {
    const ROWS: usize = 2000;
    const BATCH_ROWS: usize = 500;
    // The first alpha forgets within a task, and the second never does.
    for (alpha, odd_value) in [(0.9999, 1.0), (0.9999, f64::NAN), (0.001, 1.0), (0.001, 1e300)] {
        let value = |row: usize| if row == 3 { odd_value } else { (row * row % 101) as f64 };
        let example = column(Arc::new(Float64Array::from_iter_values((0..ROWS).map(value))))
            .with(|options| *options = testing::with_block_rows(options.clone(), 16));
        let sql =
            format!("ewm_avg(x, alpha => {alpha}) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)");
        let plan = example.plan(example.window(&sql)).unwrap();
        let mut stream = plan.stream(InputOrder::sorted()).unwrap();
        let mut streamed = Vec::new();
        for first in (0..ROWS).step_by(BATCH_ROWS) {
            stream.push(example.batch.slice(first, BATCH_ROWS)).unwrap();
            while let Some(batch) = stream.next_batch().unwrap() {
                streamed.extend(texts(batch.column_by_name("w").unwrap()));
            }
        }
        assert!(streamed.len() > ROWS - BATCH_ROWS);
        for (got, wanted) in streamed.iter().zip(texts(&example.evaluate(&sql).unwrap())) {
            assert!(*got == wanted || is_close(got, &wanted, 0.0), "{sql}: {got}, not {wanted}");
        }
    }
}

#[test]
fn exponential_second_moments_are_those_of_pandas() {
    let results = [
        ("ewm_var(x", "null, 4.5, 4.5, 1.90577581987, 12.4949118875, 7.1653323373"),
        (
            "ewm_var(x, bias => true",
            "0, 2.17993079585, 2.17993079585, 1.1356416834, 8.50305436464, 5.23773646784",
        ),
        (
            "ewm_stddev(x, adjust => false",
            "null, 2.12132034356, 2.12132034356, 1.36259465163, 3.42019101312, 2.84669298809",
        ),
        ("ewm_covar(x, y", "null, -1.5, -1.5, -1.5, 3.13893613731, -1.3687355967"),
        ("ewm_corr(x, y", "null, -1, -1, -1, 0.756573024782, -0.131188699925"),
    ];
    for (start, wanted) in results {
        series().gives(&format!("{start}, alpha => 0.3) {RUNNING}"), wanted);
    }
    let biased_mean = format!("ewm_avg(x, alpha => 0.3, bias => true) {RUNNING}");
    series().fails(&biased_mean, ErrorKind::InvalidWindow, None, "bias");
}
