//! Expressions over CSV, whose columns get their types from what is done with them.

use arrow_schema::DataType;

use crate::folder::{Folder, Run};

/// A file with semicolons: the row's number `i`, and then these rows of `a` and perhaps `b`.
fn table(rows: &[&str]) -> Folder {
    let header = if rows[0].contains(';') { "i;a;b" } else { "i;a" };
    let rows = rows.iter().zip(1..).map(|(row, number)| format!("{number};{row}\n"));
    Folder::with("in.csv", format!("{header}\n{}", String::from_iter(rows)))
}

fn select(items: &str, rows: &[&str], flags: &[&str]) -> Run {
    let sql = format!("SELECT {items} FROM 'in.csv'");
    table(rows).query(&sql, &[flags, &["--no-header"]].concat())
}

/// Prints the numbers of the rows that the condition keeps.
fn keep(condition: &str, rows: &[&str], flags: &[&str]) -> Run {
    let sql = format!("SELECT i FROM 'in.csv' WHERE {condition}");
    table(rows).query(&sql, &[flags, &["--no-header"]].concat())
}

#[test]
fn arithmetic_reads_numbers_and_leaves_their_spelling() {
    const CHANGE: &str = "a, a - lag(a) OVER (ORDER BY i)";
    select(CHANGE, &["1,234", "1,000,000"], &[]).gives("\"1,234\",\n\"1,000,000\",998766\n");
    select(CHANGE, &["1,5", "4"], &[]).gives("\"1,5\",\n4,2.5\n");
    select(CHANGE, &["007", "\" 012 \""], &[]).gives("007,\n\" 012 \",5\n");
    select(CHANGE, &["007", "NA", "1"], &["--null", "NA"]).gives("007,\n\"\",\"\"\n1,\n");
    select(CHANGE, &["007", "012"], &["--sorted"]).gives("007,\n012,5\n");
    select(CHANGE, &["1,234", "2"], &[]).fails_with(&["line 2", "--decimal-mark"]);
    select(CHANGE, &["1", "2"], &["--text", "a"]).fails_with(&["column `a`", "VARCHAR"]);
}

#[test]
fn dates_in_any_spelling_compare_with_literals() {
    for days in [
        ["2025-02-28", "2025-03-01", "2025-10-01"],
        ["2025/2/28", "2025/3/1", "2025/10/1"],
        ["28.2.2025", "1.3.2025", "1.10.2025"],
        ["2/28/2025", "3/1/2025", "10/1/2025"],
        ["28 Feb 2025", "March 1, 2025", "1 Oct 2025"],
        ["2025-02-28 23:59", "2025-03-01 00:00", "2025-10-01 08:00"],
        ["2025-03-01T00:30+01:00", "2025-03-01T00:00Z", "2025-10-01T00:00Z"],
    ] {
        for day in ["'2025-03-01'", "DATE '2025-03-01'"] {
            keep(&format!("a >= {day}"), &days, &[]).gives("2\n3\n");
            keep(&format!("a = {day}"), &days, &[]).gives("2\n");
        }
    }
    let unsettled = ["01/02/2025", "01/03/2025"];
    for condition in ["a >= '2025-03-01'", "a = '2025-03-01'", "a IN (DATE '2025-03-01')"] {
        keep(condition, &unsettled, &[]).fails_with(&["line 2", "--date-format"]);
        keep(condition, &unsettled, &["--date-format", "%d/%m/%Y"]).gives("2\n");
    }
    for unread in [["01/03/25", "02/03/25"], ["1.3.2025", "2025-03-02"], ["1 Mar 2025", "unknown"]]
    {
        for condition in ["a = '2025-03-01'", "a NOT IN ('2025-03-01', '2025-03-02 08:00:00')"] {
            keep(condition, &unread, &[]).fails_with(&["column `a`", "--text"]);
        }
    }
    keep("a = '2025-03-01'", &["soon", "2025-03-01", "late"], &[]).gives("2\n");
    keep("a = '01/02/2025'", &unsettled, &["--text", "a"]).gives("1\n");
    keep("a >= '2025-03'", &["2025-02", "2025-03"], &[]).gives("2\n");
    keep("a >= DATE '2025-03-01'", &["2025-02", "2025-03"], &[]).gives("2\n");
}

#[test]
fn a_code_is_text_beside_text_and_a_number_beside_a_number() {
    let codes = ["007", "7", "012"];
    keep("a = '007'", &codes, &[]).gives("1\n");
    keep("a = 7", &codes, &[]).gives("1\n2\n");
    keep("a = 7 AND a <> '7'", &codes, &[]).gives("1\n");
    keep("a IN ('7', '012')", &codes, &[]).gives("2\n3\n");
    keep("a = '7'", &["7", "12"], &[]).gives("1\n");
    select("coalesce(a, 'none'), coalesce(a, 0)", &["007", ""], &[]).gives("007,7\nnone,0\n");
    // Only a test of spellings has to tell these two apart.
    select("a = 1.5, lag(a, 0) OVER ()", &["1.5", "1.50"], &[]).gives("true,1.5\ntrue,1.5\n");
}

#[test]
fn booleans_are_conditions() {
    for condition in ["a", "a = true", "a = 'true'", "NOT a = false"] {
        keep(condition, &["TRUE", "false", "", "true"], &[]).gives("1\n4\n");
    }
    keep("a = true", &["true", "yes"], &[]).fails_with(&["line 3", "'yes' is not true or false"]);
}

#[test]
fn a_word_is_null_only_if_the_flag_says_so() {
    let values = ["1", "NA", ""];
    keep("a IS NULL", &values, &["--null", "NA"]).gives("2\n3\n");
    keep("a IS NULL", &values, &["--null", "NA", "--text", "a"]).gives("3\n");
    keep("a IS NULL", &values, &[]).fails_with(&["line 3", "--null 'NA'"]);
    select("coalesce(a, 0)", &values, &["--null", "NA"]).gives("1\n0\n0\n");
}

#[test]
fn two_columns_are_read_alike() {
    keep("a < b", &["9;10", "10;9.5"], &[]).gives("1\n");
    keep("a < b", &["09;002", "10;011"], &[]).gives("2\n");
    keep("a < b", &["09;10", "10;9"], &[]).gives("1\n");
    keep("a < b", &["31.1.2025;2025-02-01", "1.3.2025;2025-02-01"], &[]).gives("1\n");
    keep("a < b", &["2025-01;2025-01-15", "2025-02;2025-01-15"], &[]).gives("1\n");
    keep("a < b", &["fig;pear", "pear;fig"], &[]).gives("1\n");
    keep("a < b", &["1;pear"], &[]).fails_with(&["can't be compared"]);

    keep("a = b", &["007;7", "012;100"], &[]).gives("1\n");
    keep("a = b", &["1,234,567;1234567", "2;3"], &[]).gives("1\n");
    keep("a = b", &["007;07", "012;012"], &[]).gives("2\n");
    keep("a = b", &["7;7", "8;A8"], &[]).gives("1\n");
    select("a = lag(b) OVER ()", &["001;7", "007;8"], &[]).gives("\"\"\ntrue\n");
    select("coalesce(a, b)", &["007;1", ";100"], &[]).gives("007\n100\n");
    select("coalesce(a, b)", &["1.5;1", ";2"], &[]).gives("1.5\n2.0\n");
}

#[test]
fn an_empty_column_is_null_beside_anything() {
    let rows = [";007", ";012"];
    for condition in ["a > 0", "a = 'x'", "a = b", "a < b", "a", "a >= DATE '2025-03-01'"] {
        keep(condition, &rows, &[]).gives("");
    }
    keep("a IS NULL", &rows, &[]).gives("1\n2\n");
    select("a, a + 1, coalesce(a, 0), coalesce(a, b)", &rows, &[]).gives(",,0,007\n,,0,012\n");
}

#[test]
fn the_output_has_its_own_type_whatever_a_use_needs() {
    let folder = table(&["1,5;007", "2,5;012"]);
    let sql = "SELECT a, b, b + 1 AS c, count(*) OVER (PARTITION BY a) AS n FROM 'in.csv'";
    let types = "column,type\na,DOUBLE\nb,VARCHAR\nc,BIGINT\nn,BIGINT\n";
    folder.query(&format!("describe {sql}"), &[]).gives(types);
    for output in ["out.arrow", "out.parquet"] {
        folder.query(&format!("{sql} WHERE b > 7"), &["-o", output]).gives("");
        assert_eq!(folder.table(output)["a"].data_type(), &DataType::Float64);
        folder.query(&format!("SELECT * FROM '{output}'"), &[]).gives("a,b,c,n\n2.5,012,13,1\n");
    }
}

#[test]
fn folder_keys_and_many_files_are_cast_alike() {
    let folder = Folder::with("t/month=01/0.csv", "x,y\n007,a\n");
    folder.write("t/month=02/0.csv", "y,x\nb,1.5\n");
    folder.write("t/month=__HIVE_DEFAULT_PARTITION__/0.csv", "y,x\nc,3\n");
    let sql = "SELECT month, x, x * month AS p FROM 't' WHERE month = '01' OR month > 1";
    folder.query(sql, &[]).gives("month,x,p\n01,007,7.0\n02,1.5,3.0\n");
}

#[test]
fn casts_spill_and_leave_a_top_n_its_small_memory() {
    let rows = Vec::from_iter((0..60_000).map(|row| format!("{row:06}")));
    let folder = table(&Vec::from_iter(rows.iter().map(String::as_str)));
    let last = "SELECT a FROM 'in.csv' QUALIFY rank() OVER (ORDER BY a + 1 DESC) = 1";
    // Nothing can spill in so little memory.
    folder.query(last, &["--memory-limit", "900KB"]).gives("a\n059999\n");
    let total = "SELECT a, sum(a) OVER (ORDER BY i DESC) AS s FROM 'in.csv' LIMIT 1";
    folder.query(total, &["--memory-limit", "2MB"]).gives("a,s\n000000,1799970000\n");
}
