//! The type that each use of a CSV column gets.

use crate::folder::{Folder, Run};

/// Runs these items over a column `v`, in a file with semicolons.
fn select(items: &str, values: &[&str], flags: &[&str]) -> Run {
    let rows = values.iter().zip(1..).map(|(value, row)| format!("{row};{value}\n"));
    let folder = Folder::with("in.csv", format!("i;v\n{}", String::from_iter(rows)));
    folder.query(&format!("SELECT {items} FROM 'in.csv'"), &[flags, &["--no-header"]].concat())
}

const COPY: &str = "first_value(v) OVER (ROWS CURRENT ROW)";
const PARTITION_SIZE: &str = "count(*) OVER (PARTITION BY v)";

#[test]
fn codes_that_look_like_numbers_stay_apart() {
    for codes in [
        ["1", "01"],
        ["+49", "49"],
        ["10E2", "1E3"],
        ["41E0520", "77E0913"],
        ["0e12", "0e34"],
        ["1000", "1E3"],
        ["123 456", "123456"],
    ] {
        select(PARTITION_SIZE, &codes, &[]).gives("1\n1\n");
        select(COPY, &codes, &[]).gives(&format!("{}\n", codes.join("\n")));
    }
    select(PARTITION_SIZE, &["9007199254740993", "9007199254740992", "NaN"], &[])
        .gives("1\n1\n1\n");
    select(COPY, &["1e16", "2e3"], &[]).gives("1e16\n2000.0\n");
    select("sum(v) OVER ()", &["10E2", "1E3"], &[]).gives("2000.0\n2000.0\n");
    select("sum(v) OVER ()", &["1", "1e400"], &[]).fails_with(&["line 3", "too large"]);
}

#[test]
fn keys_that_are_nearly_the_same_get_a_warning() {
    for keys in
        [["North", "north"], ["é", "e\u{301}"], ["Inc", "Inc."], ["ａ", "a"], ["a", "\"a \""]]
    {
        select(PARTITION_SIZE, &keys, &[]).warns("1\n1\n", "two partitions");
        select(PARTITION_SIZE, &keys, &["--text", "v"]).gives("1\n1\n");
    }
}

#[test]
fn one_window_does_not_change_another() {
    let items = format!("sum(v) OVER (), rank() OVER (ORDER BY v), {PARTITION_SIZE}, {COPY}, v");
    select(&items, &["1", "01"], &[]).gives("2,1,1,1,1\n2,1,1,01,01\n");
    let items = "max(v) OVER (), sum(v) OVER (), session_number(1) OVER (ORDER BY v)";
    select(items, &["01", "09"], &[]).gives("09,10,1\n09,10,2\n");
    let items = "count(*) OVER (ORDER BY v), count(*) OVER (ORDER BY v RANGE 1 PRECEDING)";
    select(items, &["01", "02", "09"], &["--sorted"]).gives("1,1\n2,2\n3,1\n");
}

#[test]
fn a_word_for_null_never_makes_a_column_text() {
    for values in [["2.5", "NA"], ["2025-01-02", "null"], ["true", "#N/A"]] {
        let flag = format!("--null '{}'", values[1]);
        let fill = "last_value(v) IGNORE NULLS OVER (ORDER BY i)";
        select(fill, &values, &[]).fails_with(&["line 3", &flag]);
        select("count(v) OVER ()", &values, &[]).fails_with(&[&flag]);
        select("v", &values, &["-o", "out.parquet"]).fails_with(&[&flag]);
        select(fill, &values, &["--null", values[1]]).gives(&format!("{0}\n{0}\n", values[0]));
        // Text gives these the same answer.
        select(&format!("v, {PARTITION_SIZE}"), &values, &[])
            .gives(&format!("{},1\n{},1\n", values[0], values[1]));
    }
    for value in ["007", "01/02/2025"] {
        select("count(v) OVER ()", &[value, "NA"], &[]).fails_with(&["--null 'NA'"]);
    }
    select("count(v) OVER ()", &["EU", "NA"], &[]).gives("2\n2\n");
}

#[test]
fn a_text_column_is_taken_as_it_stands() {
    select("v, count(v) OVER ()", &["NA", "1"], &["--null", "NA", "--text", "V"])
        .gives("NA,2\n1,2\n");
    select("v", &["1"], &["--text", "vv"]).fails_with(&["--text 'vv' names no column"]);

    let folder = Folder::with("a.csv", "v\n1.10\n");
    folder.write("b.csv", "w\n2\n");
    let script = "SELECT max(v) OVER () m FROM 'a.csv'; SELECT w FROM 'b.csv'";
    folder.query(script, &["--text", "v"]).warns("m\n1.10\nw\n2\n", "no column of 'b.csv'");
}

#[test]
fn quoted_spaces_belong_only_to_text() {
    select(COPY, &["\" a\"", "\" \"", " a "], &[]).gives("\" a\"\n\" \"\na\n");
    select(COPY, &["\" 1 \"", "\" \""], &[]).gives("1\n\"\"\n");
}

#[test]
fn a_decimal_mark_is_found_or_asked_for() {
    let total = |values, flags| select("sum(v) OVER ()", values, flags);
    select(COPY, &["1,5", "1.250", "NaN"], &[]).gives("1.5\n1250.0\nNaN\n");
    select(COPY, &["1,410.25", "80"], &[]).gives("1410.25\n80.0\n");
    total(&["1,250"], &[]).fails_with(&["'1,250'", "--decimal-mark"]);
    total(&["1,250"], &["--decimal-mark", "comma"]).gives("1.25\n");
    total(&["1,250"], &["--decimal-mark", "point"]).gives("1250\n");
    total(&["1.250"], &["--decimal-mark", "comma"]).gives("1250\n");
    total(&["1.25"], &["--decimal-mark", "comma"]).fails_with(&["'1.25'"]);

    let folder = Folder::with("in.csv", "a;b;c\n0,5;1,250;1.250\n");
    folder.query("SELECT sum(b) OVER () s FROM 'in.csv'", &[]).gives("s\n1.25\n");
    folder.query("SELECT sum(c) OVER () s FROM 'in.csv'", &[]).fails_with(&["--decimal-mark"]);
    // Between commas, these may be lists.
    let folder = Folder::with("in.csv", "a\n\"1,2\"\n\"1,20\"\n");
    folder.query("SELECT count(DISTINCT a) OVER () n FROM 'in.csv'", &[]).gives("n\n2\n2\n");
}

#[test]
fn points_may_separate_thousands_without_semicolons_too() {
    let total = |values: &str| {
        let folder = Folder::with("in.csv", format!("v\n{}\n", values.replace(' ', "\n")));
        folder.query("SELECT sum(v) OVER () FROM 'in.csv' LIMIT 1", &["--no-header"])
    };
    total("1.250 750").fails_with(&["'1.250'", "--decimal-mark"]);
    total("1.250 0").gives("1.25\n");
    total("1.125 750").gives("751.125\n");
    total("1.250 750 0.5").gives("751.75\n");
}

#[test]
fn a_date_format_settles_the_reading() {
    let latest = "max(v) OVER ()";
    select(latest, &["01/02/2025"], &[]).fails_with(&["--date-format '%d/%m/%Y' or '%m/%d/%Y'"]);
    select(COPY, &["01/02/2025"], &[]).gives("01/02/2025\n");
    for (format, value, date) in [
        ("%d/%m/%Y", "01/02/2025", "2025-02-01"),
        ("%m/%d/%Y", "01/02/2025 3:04 PM", "2025-01-02T15:04:00"),
        ("%d.%m.%y %Hh", "01.02.25 09h", "2025-02-01T09:00:00"),
        ("%d/%b/%Y:%H:%M:%S %z", "01/Feb/2025:09:00:00 +0100", "2025-02-01T08:00:00Z"),
        ("%b %Y", "Feb 2025", "2025-02-01"),
        ("%Y%m%d", "20250201", "2025-02-01"),
    ] {
        let items = format!("{latest}, sum(i) OVER ()");
        select(&items, &[value], &["--date-format", format]).gives(&format!("{date},1\n"));
    }
    let day_first = ["--date-format", "%d/%m/%Y"];
    select(latest, &["4/1/2025", "3/31/2025"], &day_first).fails_with(&["line 3", "'3/31/2025'"]);
    select(latest, &["4/1/25"], &day_first).fails_with(&["'4/1/25'"]);
    assert_eq!(select(latest, &["1"], &["--date-format", "dd/mm/yyyy"]).status, Some(2));
}

#[test]
fn months_are_dates_only_where_text_would_not_do() {
    let items = format!(
        "{COPY}, max(v) OVER (), count(*) OVER (ORDER BY v RANGE INTERVAL 1 MONTH PRECEDING)"
    );
    select(&items, &["2024-12", "2025-01"], &[]).gives("2024-12,2025-01,1\n2025-01,2025-01,2\n");
    select(&items, &["Dec 2024", "Feb 2025"], &[])
        .gives("Dec 2024,2025-02-01,1\nFeb 2025,2025-02-01,1\n");
}

#[test]
fn an_open_end_is_read_in_microseconds() {
    let stamps = ["9999-12-31 23:59:59.9999999", "2025-04-01 08:00:00.0000000"];
    select(COPY, &stamps, &[])
        .warns("9999-12-31T23:59:59.999999\n2025-04-01T08:00:00\n", "microseconds");
    select(COPY, &["2025-04-01 08:00:00.0000001"], &[]).gives("2025-04-01T08:00:00.000000100\n");
}

#[test]
fn two_spellings_of_one_number_are_not_guessed_at() {
    for keys in [["1.1", "1.10"], ["1", "1.0"], ["0.0", "-0.0"], ["1e-1", "0.1"]] {
        for items in [PARTITION_SIZE, "count(DISTINCT v) OVER ()"] {
            select(items, &keys, &[]).fails_with(&["line 3", "--float 'v'", "--text 'v'"]);
        }
        select(PARTITION_SIZE, &keys, &["--float", "V"]).gives("2\n2\n");
        select(PARTITION_SIZE, &keys, &["--text", "v"]).gives("1\n1\n");
    }
    select(PARTITION_SIZE, &["1.1", "1.20"], &[]).gives("1\n1\n");
    select("v", &["1"], &["--float", "w"]).fails_with(&["--float 'w' names no column"]);

    // More values than are remembered.
    let distinct = |spell: fn(i32) -> String, last: &str| {
        let values = Vec::from_iter((0..10_010).map(spell).chain([last.to_owned()]));
        let values = Vec::from_iter(values.iter().map(String::as_str));
        select("count(DISTINCT v) OVER ()", &values, &[])
    };
    distinct(|it| format!("{it}.5"), "10005.50").fails_with(&["'10005.50'", "--float 'v'"]);
    distinct(|it| format!("{it}.5"), "0.25").gives(&"10011\n".repeat(10_011));
    distinct(|it| format!("{it}.50"), "0.25").gives(&"10011\n".repeat(10_011));
}

#[test]
fn no_digit_of_a_number_is_cut() {
    const RANK: &str = "rank() OVER (ORDER BY v)";
    let long = ["12345678901234567.89", "12345678901234567.88"];
    let items = format!("{RANK}, {PARTITION_SIZE}, {COPY}, sum(v) OVER ()");
    let total = "24691357802469135.77";
    let rows = format!("2,1,{},{total}\n1,1,{},{total}\n", long[0], long[1]);
    select(&items, &long, &[]).gives(&rows);
    select(RANK, &["12345678901234567,89", "12345678901234567,88"], &[]).gives("2\n1\n");
    select(RANK, &["9007199254740993", "9007199254740992", "0.5"], &[]).gives("3\n2\n1\n");
    select(RANK, &long, &["--float", "v"]).gives("1\n1\n");
    for other in ["NaN", "1e-400"] {
        select(RANK, &[long[0], other], &[]).fails_with(&["line 2", "--float 'v'"]);
        select(COPY, &[long[0], other], &[]).gives(&format!("{}\n{other}\n", long[0]));
    }
    // These were printed from floats.
    let printed = ["0.30000000000000004", "0.10000000000000001", "1.000000000000000056e-01"];
    select(COPY, &printed, &[]).gives("0.30000000000000004\n0.1\n0.1\n");
}

#[test]
fn no_digit_of_a_time_is_cut() {
    let rank = "rank() OVER (ORDER BY v)";
    let fine = ["2020-01-01T00:00:00.000000002", "2020-01-01T00:00:00.000000001", "9999-12-31"];
    select(rank, &fine, &[]).fails_with(&["line 2", "--null '9999-12-31'", "--text 'v'"]);
    select(rank, &fine, &["--null", "9999-12-31"]).gives("2\n1\n3\n");
    select(COPY, &fine, &[]).gives(&format!("{}\n", fine.join("\n")));
    let finer = ["2020-01-01T00:00:00.000000000002", "2020-01-01T00:00:00.000000000001"];
    select(rank, &finer, &[]).gives("2\n1\n");
    select(rank, &["00:00:00.0000000002", "00:00:01"], &[]).fails_with(&["line 2"]);
}
