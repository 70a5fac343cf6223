//! CSV as people save it.

use arrow_schema::DataType::*;
use arrow_schema::TimeUnit::{Microsecond, Nanosecond};

use crate::folder::{Folder, Run, SALES};

const RUNNING_TOTAL: &str =
    "SELECT code, sum(sales) OVER (PARTITION BY shop ORDER BY day) AS total FROM 'in.csv'";
const TOTALS: &str = "code,total\n007,120.5\n012,80.0\n007,215.5\n012,1490.25\n031,345.5\n\
    012,1570.25\n007,345.5\n100,1635.0\n031,1365.5\n100,1734.5\n007,1453.5\n012,1884.5\n";

fn totals(file: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    Folder::with("in.csv", file).query(RUNNING_TOTAL, flags)
}

/// Ranks a column with these values.
fn ranks(values: &[&str], flags: &[&str]) -> Run {
    let folder = Folder::with("in.csv", format!("v\n\"{}\"\n", values.join("\"\n\"")));
    folder
        .query("SELECT rank() OVER (ORDER BY v) FROM 'in.csv'", &[flags, &["--no-header"]].concat())
}

#[test]
fn ways_of_saving_give_the_same_result() {
    for file in [
        SALES.to_owned(),
        format!("\u{feff}{SALES}"),
        SALES.replace('\n', "\r\n"),
        SALES.replace('\n', "\r"),
        SALES.trim_end().to_owned(),
        SALES.replace('\n', "\n\n  \n"),
        SALES.replace(',', ";"),
        SALES.replace(',', "\t"),
        SALES.replace(',', "|"),
        SALES.replace(',', ";").replace('.', ","),
        SALES.replace(',', ";").replace('.', ",").replace("1410", "1.410").replace("1020", "1.020"),
        SALES.replace("1410.25", "\"1,410.25\""),
        format!("sep=,\n{SALES}"),
        format!("sep=:\n{}", SALES.replace(',', ":")),
        SALES.replace('\n', ",\n"),
        SALES.replace(',', " , "),
        format!("\"{}\"", SALES.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")),
        SALES.replace("shop,day,sales", "SHOP,Day,Sales"),
        SALES.replace("120.5", "1.205E+2"),
    ] {
        totals(&file, &[]).gives(TOTALS);
    }
    let utf16 = format!("\u{feff}{SALES}");
    totals(Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)), &[]).gives(TOTALS);
}

#[test]
fn a_title_is_skipped_with_a_warning() {
    for (title, line) in [
        ("Sales report\n\n", "3"),
        ("Sales report,,,\r\n,,,\r\n", "3"),
        ("Sales; March, 2025\n", "2"),
        ("\"Best\" shops\nExported,2025-04-02,noon\n", "3"),
        ("# Exported: 2025-04-02\n# Source: a, b, c, d, e\n", "3"),
        ("Details,,Values,\n", "2"),
        ("Sales,,,page 1\n\n", "3"),
    ] {
        for delimiter in [",", ";", "\t"] {
            let file = format!("{title}{SALES}").replace(',', delimiter);
            totals(&file, &[]).warns(TOTALS, &format!("line {line} is read as the header"));
            totals(&file, &["--header-line", line]).gives(TOTALS);
        }
    }
    let folder = Folder::with("in.csv", "Report\n\nv\n1\n2\n");
    folder.query("SELECT v FROM 'in.csv'", &[]).warns("v\n1\n2\n", "line 3");
}

#[test]
fn rows_are_not_taken_for_a_title() {
    let copy = |file| Folder::with("in.csv", file).query("SELECT * FROM 'in.csv'", &[]);
    copy("tags\na;b\nc;d\n").gives("tags\n\"a;b\"\n\"c;d\"\n");
    copy("a,b\n\nx,y\n\nz,1\n\nw,2\n").gives("a,b\nx,y\nz,1\nw,2\n");
    copy("a,b,c\nx,y,\n1,2,\n").gives("a,b,c\nx,y,\n1,2,\n");
    copy("name,city\nr1,Ann,Oslo\nr2,Bo,Rome\n").fails_with(&["line 2", "3 fields, not 2"]);
    copy("v\n1,5\n2,5\n").fails_with(&["line 2", "--delimiter"]);
    copy("a;b\n1;2\n3\n").fails_with(&["line 3", "1 field, not 2"]);
    copy("Title\n\na;b\n1;2\nSource: x\n").fails_with(&["line 5", "a note"]);
    copy("a;b|c\n1;2|3\n").fails_with(&["--delimiter ';' or --delimiter '|'"]);
    copy("a;b,c\n1;2,5\n").fails_with(&["--delimiter ',' or --delimiter ';'"]);
    let gap = "name,score\nann,abs\n\ncat,abs\ndan,5\neve,6\n";
    copy(gap).fails_with(&["--header-line 1 or --header-line 4"]);
    copy("score\nabs\n\nabs\n5\n6\n").fails_with(&["--header-line 1 or --header-line 4"]);
    let from_top =
        Folder::with("in.csv", gap).query("SELECT * FROM 'in.csv'", &["--header-line", "1"]);
    from_top.gives(&gap.replace("\n\n", "\n"));
}

#[test]
fn empty_rows_are_skipped_with_a_warning() {
    let file = SALES.replace('\n', "\n,,,\n");
    totals(file, &[]).warns(TOTALS, "13 empty rows are skipped, from line 2");
    let folder = Folder::with("in.csv", "v\r\n1\r\n\r\n2\r\n");
    folder.query("SELECT * FROM 'in.csv'", &[]).warns("v\n1\n2\n", "1 empty row is skipped");
}

#[test]
fn an_encoding_is_named_and_never_guessed() {
    let copy =
        |file: &[u8], flags| Folder::with("in.csv", file).query("SELECT * FROM 'in.csv'", flags);
    copy(b"s\ncaf\xe9\n", &[]).fails_with(&["line 2", "not UTF-8", "--encoding"]);
    copy(b"s\ncaf\xe9\n", &["--encoding", "utf-8"]).fails_with(&["line 2", "not UTF-8"]);
    copy(b"s\ncaf\xe9 \x80\n", &["--encoding", "Latin-1"]).gives("s\ncafé €\n");
    // The second byte of this character is a backslash.
    copy(b"s\n\x95\x5c\n", &["--encoding", "shift_jis"]).gives("s\n表\n");
    copy(b"s\n\x95\n", &["--encoding", "shift_jis"]).fails_with(&["line 2", "not Shift_JIS"]);
    copy(b"s\0\n\0a\0\n\0", &[]).fails_with(&["--encoding"]);
    copy(b"s\0\n\0a\0\n\0", &["--encoding", "utf-16le"]).gives("s\na\n");
}

#[test]
fn quotes_are_read_or_refused() {
    let copy = |file, flags| Folder::with("in.csv", file).query("SELECT * FROM 'in.csv'", flags);
    copy("i,s\n1, \"a, b\" \n2,12\"\n3,\" c \"\n", &[])
        .gives("i,s\n1,\"a, b\"\n2,\"12\"\"\"\n3,\" c \"\n");
    for (file, quoting, rows) in [
        ("i,s\n1,\"a \\\"b\\\", c\"\n", "backslash", "1,\"a \"\"b\"\", c\"\n"),
        ("i,s\n1,\"5\\\"\"\n2,x\n", "backslash", "1,\"5\"\"\"\n2,x\n"),
        ("i,s\n1,\"Big\" Al\n", "none", "1,\"\"\"Big\"\" Al\"\n"),
        ("i,s\n1,\"a\n2,b\"\n", "none", "1,\"\"\"a\"\n2,\"b\"\"\"\n"),
        ("i\ts\nx\t\"a\ny\tb\"\n", "none", "x,\"\"\"a\"\ny,\"b\"\"\"\n"),
    ] {
        copy(file, &[]).fails_with(&["line 2", "quote", &format!("--quoting {quoting}")]);
        let read =
            Folder::with("in.csv", file).query("SELECT * FROM 'in.csv'", &["--quoting", quoting]);
        read.gives(&format!("i,s\n{rows}"));
    }
    let address = "i,s\n1,\"12 Main St\nSpringfield, IL\"\n";
    copy(address, &[]).warns("i,s\n\"1\",\"12 Main St\nSpringfield, IL\"\n", "line 2");
}

#[test]
fn a_long_value_is_read_whole() {
    let file = format!("i,s\n1,\"{}\"\n", "é,\"\"".repeat(600_000));
    let run = Folder::with("in.csv", &file).query("SELECT * FROM 'in.csv'", &[]);
    assert!(run.stdout == file, "{}", run.stderr);
}

#[test]
fn an_error_names_the_line_and_the_value() {
    for (from, to, parts) in [
        ("1410.25", "\"1410,25\"", ["line 5", "column `sales`: '1410,25'"]),
        (",,", ",NA,", ["line 8", "--null 'NA'"]),
        ("1410.25", "1,410.25", ["line 5", "5 fields, not 4"]),
        ("64.75", "#DIV/0!", ["line 9", "'#DIV/0!' is not a number"]),
        ("2025-03-13", "13/03/2025", ["line 10", "column `day`: '13/03/2025' is not a date"]),
        ("2025-03-04", "2025-02-30", ["line 8", "'2025-02-30'"]),
        (",031", ",\"031", ["line 6", "quote is never closed"]),
        (",150,012", ",15", ["line 13", "3 fields, not 4"]),
    ] {
        for line_end in ["\n", "\r\n", "\r"] {
            totals(SALES.replacen(from, to, 1).replace('\n', line_end), &[]).fails_with(&parts);
        }
    }
    totals(b"shop,day\n\n\nZ\xfcrich,1\n", &[]).fails_with(&["line 4", "not UTF-8"]);
    totals("", &[]).fails_with(&["the file is empty"]);
}

#[test]
fn a_sum_of_text_is_blamed_on_the_statement() {
    let run = Folder::with("in.csv", SALES).query("SELECT sum(shop) OVER () FROM 'in.csv'", &[]);
    run.fails_with(&["column `shop`: sum takes numbers", "line 1, column 8"]);
}

#[test]
fn a_row_of_totals_is_not_guessed_at() {
    let file = format!("{SALES}Total,,3338,\n");
    totals(&file, &[]).fails_with(&["line 14", "--totals-row skip or --totals-row data"]);
    totals(&file, &["--totals-row", "skip"]).gives(TOTALS);
    totals(&file, &["--totals-row", "data"]).gives(&format!("{TOTALS},3338.0\n"));
    totals(SALES, &["--totals-row", "skip"]).gives(TOTALS);
}

#[test]
fn points_that_may_separate_thousands_are_not_guessed_at() {
    let ranks = |flags: &[&str]| ranks(&["980", "1.020"], &[flags, &["--delimiter", ";"]].concat());
    ranks(&[]).fails_with(&["'1.020'", "--decimal-mark"]);
    ranks(&["--decimal-mark", "point"]).gives("2\n1\n");
    ranks(&["--decimal-mark", "comma"]).gives("1\n2\n");
    let total =
        |file| Folder::with("in.csv", file).query("SELECT sum(b) OVER () s FROM 'in.csv'", &[]);
    total("a\tb\n0,5\t1.250\n").fails_with(&["--decimal-mark"]);
    total("a\tb\n0.5\t1.250\n").gives("s\n1.25\n");
}

#[test]
fn numbers_and_dates_are_never_ordered_as_text_unasked() {
    for values in [
        ["$9", "$10"],
        ["9%", "10%"],
        ["9 kg", "10 kg"],
        ["EUR 9", "EUR 10"],
        ["9", "１０"],
        ["9", "n/a"],
        ["9,500", "10,500"],
        ["01/02/2025", "02/01/2025"],
        ["13/01/2025", "01/14/2025"],
        ["31/01/25", "01/02/25"],
        ["2025-31-01", "2025-30-02"],
        ["Q4 2024", "Q1 2025"],
        ["31 Mär 2025", "1 Mai 2025"],
        ["31 janvier 2025", "1 février 2025"],
        ["31. tammikuuta 2025 klo 9", "1. helmikuuta 2025 klo 9"],
        ["lunes, 3 de marzo de 2025", "martes, 1 de abril de 2025"],
        ["Tue Mar 04 10:00:00 CET 2025", "Tue Apr 01 10:00:00 CEST 2025"],
        ["31.03.2025 10:00 Uhr MEZ", "01.04.2025 10:00 Uhr MESZ"],
        ["Mar25", "Apr25"],
        ["marzo de 2025", "abril de 2025"],
        ["1/2/2025 9:00 AM", "1/2/2025 10:00 AM"],
    ] {
        ranks(&values, &[]).fails_with(&["column `v`", "--text 'v'"]);
        let as_text = if values[0] < values[1] { "1\n2\n" } else { "2\n1\n" };
        ranks(&values, &["--text", "V"]).gives(as_text);
    }
    let folder = Folder::with("in.csv", "v\n9%\n10%\n");
    folder.query("SELECT max(v) OVER () FROM 'in.csv'", &[]).fails_with(&["'9%'"]);
    folder.query("SELECT lag(v) OVER () AS w FROM 'in.csv'", &[]).gives("w\n\"\"\n9%\n");
}

#[test]
fn values_are_ordered_as_what_they_spell() {
    for values in [
        ["10", "9.5", "-1e3"],
        ["100", "020", "3"],
        ["100000000000000000001", "100000000000000000000", "9"],
        ["NaN", "inf", "1"],
        ["2025-01-02 10:00", "2025-01-02T09:00:00.5", "2025-01-02"],
        ["2025-01-02T09:00:00-05:00", "2025-01-02T10:00:00Z", "2025-01-02T11:00:00+02:00"],
        ["1:00 PM", "10:00", "9:30:00"],
        ["pear", "fig", "7"],
        ["T3", "T2", "T10"],
        ["10,5", "9,5", "−1,5E+03"],
        ["1 000", "999", "-1'000.5"],
        ["01/02/2025", "31/01/2025", "2/1/2025"],
        ["1/13/2025 1:00 PM", "1/13/2025 9:00:30 AM", "12/31/2024"],
        ["1.2.2025 0:00", "31.1.2025 23:59", "31.1.2025 9:00"],
        ["2025/10/1", "2025/9/30", "2025.09.29"],
        ["Feb 1, 2025", "31 January 2025", "30-JAN-2025"],
        ["Tue, 01 Apr 2025 09:00:00 -0500", "Tue, 01 Apr 2025 10:00:00 GMT", "2025-04-01T09:00Z"],
        ["infinity", "+10999-01-01", "2025-01-01"],
        ["2025-02", "2025-01", "2024-12"],
        ["2025-10", "2025-9", "2024-12"],
        ["Apr 2025", "March 2025", "12/2024"],
        ["Set 1", "Gen 2", "DE-12"],
        ["2025-W10", "2025-W09", "2024-W52"],
        ["192.168.100.200", "172.16.0.1", "10.0.0.1"],
        ["77E0913", "41E0520", "10E2"],
        ["INV-2025-02", "INV-2025-01", "Hall 12"],
    ] {
        ranks(&values, &[]).gives("3\n2\n1\n");
    }
}

#[test]
fn passed_values_keep_their_spelling() {
    let file =
        "code,price,day,note\n007,1.50,2025-1-2,\"a, \"\"b\"\"\nc\"\n012,1e2,2025-01-03,TRUE\n";
    let folder = Folder::with("in.csv", file);
    folder.query("SELECT * FROM 'in.csv'", &[]).gives(file);
    let sql = "SELECT code, price, lag(code) OVER w AS before, sum(price) OVER w AS total \
               FROM 'in.csv' WINDOW w AS (ORDER BY code)";
    folder.query(sql, &[]).gives("code,price,before,total\n007,1.50,,1.5\n012,1e2,007,101.5\n");
    folder
        .query("SELECT code, sum(code) OVER () s FROM 'in.csv'", &[])
        .gives("code,s\n007,19\n012,19\n");
}

#[test]
fn types_come_from_the_whole_file() {
    let row = "1,1,007,true,2025-01-02,2025-01-02,10:00,1,\n";
    let last = "2,0.5,1,FALSE,2025-01-03,2025-01-02 10:00:00,11:00,x,\n";
    let folder = Folder::with("in.csv", format!("a,b,c,d,e,f,g,h,i\n{}{last}", row.repeat(9000)));
    folder.query("SELECT * FROM 'in.csv'", &["-o", "out.arrow"]).gives("");
    let table = folder.table("out.arrow");
    let types = Vec::from_iter(table.columns().iter().map(|column| column.data_type().clone()));
    let timestamp = Timestamp(Microsecond, None);
    let time = Time64(Nanosecond);
    assert_eq!(types, [Int64, Float64, Utf8, Boolean, Date32, timestamp, time, Utf8, Utf8]);
    assert_eq!(table.num_rows(), 9001);
}

#[test]
fn headers_may_be_missing_or_alone() {
    let sql = "SELECT *, sum(column2) OVER () AS s FROM 'in.TSV'";
    let run = Folder::with("in.TSV", "a\t1\nb\t2\n").query(sql, &["--no-input-header"]);
    run.gives("column1,column2,s\na,1,3\nb,2,3\n");
    totals("shop,day,sales,code\n", &[]).gives("code,total\n");
}

#[test]
fn an_unnamed_column_passes_through() {
    let sql = "SELECT *, count(*) OVER () AS n FROM 'in.csv'";
    Folder::with("in.csv", ",a,a\n0,x,y\n").query(sql, &[]).gives(",a,a,n\n0,x,y,1\n");
}
