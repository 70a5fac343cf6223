//! Month ends and daylight saving.

use arrow_schema::{DataType, TimeUnit};
use windrow::Dialect;

use crate::example::{Example, array};

fn instants(zone: Option<&str>, values: &str) -> Example {
    Example::new([(
        "t",
        array(DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into)), values),
    )])
}

fn new_york(values: &str) -> Example {
    instants(Some("America/New_York"), values)
}

fn rows_within(interval: &str) -> String {
    format!("count(*) OVER (ORDER BY t RANGE INTERVAL {interval} PRECEDING)")
}

#[test]
fn a_month_bound_can_move_backwards() {
    instants(None, "2025-02-28 09:00:00, 2025-03-30 12:00:00, 2025-03-31 06:00:00")
        .gives(&rows_within("'1' MONTH"), "1, 1, 3");
}

#[test]
fn months_clamp_to_the_end_of_a_leap_february() {
    let dates =
        array(DataType::Date32, "2024-01-31, 2024-02-28, 2024-02-29, 2024-03-01, 2024-03-31");
    Example::new([("t", dates)])
        .gives(&rows_within("'1' MONTH"), "1, 2, 3, 3, 3")
        .gives(
            "count(*) OVER (ORDER BY t DESC RANGE INTERVAL '1' MONTH PRECEDING)",
            "3, 3, 2, 2, 1",
        )
        .gives(&rows_within("'36' HOUR"), "1, 1, 2, 2, 1")
        .gives("count(*) OVER (ORDER BY t RANGE 2 PRECEDING)", "1, 1, 2, 3, 1");
}

#[test]
fn a_day_in_spring_is_23_hours_except_in_presto() {
    let example = new_york("2025-03-08 16:30:00Z, 2025-03-09 16:00:00Z");
    example.gives(&rows_within("'1' DAY"), "1, 1").gives(&rows_within("'24' HOUR"), "1, 2");
    example.dialect(Dialect::Presto).gives(&rows_within("'1' DAY"), "1, 2");
}

#[test]
fn a_day_in_autumn_is_25_hours() {
    new_york("2025-11-01 16:00:00Z, 2025-11-02 17:00:00Z")
        .gives(&rows_within("'1' DAY"), "1, 2")
        .gives(&rows_within("'24' HOUR"), "1, 1");
}

#[test]
fn a_skipped_local_time_takes_the_offset_before_the_change() {
    // A day before the last is 02:30 on 9 March, which is read as 07:30 UTC.
    new_york("2025-03-09 07:29:00Z, 2025-03-09 07:30:00Z, 2025-03-10 06:30:00Z")
        .gives(&rows_within("'1' DAY"), "1, 2, 2");
}

#[test]
fn a_repeated_local_time_is_the_later_instant() {
    // All three are at 01:30 in New York.
    new_york("2025-11-02 05:30:00Z, 2025-11-02 06:30:00Z, 2025-11-03 06:30:00Z")
        .gives(&rows_within("'1' DAY"), "1, 2, 2");
}

#[test]
fn months_follow_the_zone_of_the_key() {
    // The second is on 1 April in Tokyo, and on 31 March in UTC.
    let values = "2025-02-28 20:00:00Z, 2025-03-31 16:00:00Z, 2025-05-31 16:00:00Z";
    let reach = "min(n) OVER (ORDER BY t RANGE BETWEEN INTERVAL '1' MONTH FOLLOWING AND UNBOUNDED FOLLOWING)";
    instants(Some("Asia/Tokyo"), values).gives(reach, "3, 3, null");
    instants(Some("UTC"), values).gives(reach, "2, 3, null");
}

#[test]
fn a_day_is_24_hours_in_hive_and_24_hours_are_a_day_in_spark() {
    let example = new_york("2025-03-08 16:30:00Z, 2025-03-09 16:00:00Z");
    example.dialect(Dialect::Hive).gives(&rows_within("'1' DAY"), "1, 2");
    example
        .dialect(Dialect::Spark)
        .gives(&rows_within("'24' HOUR"), "1, 1")
        .gives(&rows_within("'1439' MINUTE"), "1, 2")
        .gives(&rows_within("'1470' MINUTE"), "1, 2");
}

#[test]
fn zones_are_known_in_any_letter_case() {
    let times = new_york("2025-03-08 16:30:00Z, 2025-03-09 16:00:00Z").batch["t"].clone();
    for (zone, counts) in [("AMERICA/new_york", "1, 1"), ("utc", "1, 2"), ("Z", "1, 2")] {
        let respelled = DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into()));
        Example::new([("t", arrow_cast::cast(&times, &respelled).unwrap())])
            .gives(&rows_within("'1' DAY"), counts)
            .has_type("lag(t, 1, '2025-01-01') OVER ()", respelled);
    }
}
