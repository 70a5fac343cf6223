//! `OVER (FROM ...)`.

use std::fs;

use crate::folder::Folder;

const AS_OF: &str = "SELECT *, last_value(bid) OVER (FROM 'quotes.csv' PARTITION BY symbol ORDER BY ts) AS bid FROM 'trades.csv'";
const TRADES: &str = "symbol,ts\na,10\nb,10\na,21\n";
const JOINED: &str = "symbol,ts,bid\na,10,2\nb,10,\na,21,8\n";

fn folder(trades: &str, quotes: &str) -> Folder {
    let folder = Folder::with("trades.csv", trades);
    folder.write("quotes.csv", quotes);
    folder
}

#[test]
fn each_file_is_read_as_it_was_saved() {
    for quotes in [
        "symbol,ts,bid\na,20,8\na,8,2\n",
        "bid;TS;Symbol\n8;20;a\n\n2;8;a\n",
        "symbol,ts,bid\r\na,20.5,8\r\na,8,2\r\n",
    ] {
        folder(TRADES, quotes).query(AS_OF, &[]).gives(JOINED);
    }
    let titled = "Quotes of today\n\nsymbol,ts,bid\na,20,8\na,8,2\n";
    folder(TRADES, titled).query(AS_OF, &[]).warns(JOINED, "'quotes.csv': line 3");
    folder(TRADES, "symbol,ts,bid\n")
        .query(AS_OF, &[])
        .gives("symbol,ts,bid\na,10,\nb,10,\na,21,\n");
}

#[test]
fn a_key_is_text_in_both_files_if_it_is_in_one() {
    let numbers_on_the_left =
        folder("symbol,ts\n7,10\n12,10\n", "symbol,ts,bid\n7,1,1\n007,2,2\nx,3,3\n");
    numbers_on_the_left.query(AS_OF, &[]).gives("symbol,ts,bid\n7,10,1\n12,10,\n");
    let numbers_on_the_right = folder("symbol,ts\n7,10\n007,10\nx,10\n", "symbol,ts,bid\n7,1,1\n");
    numbers_on_the_right.query(AS_OF, &[]).gives("symbol,ts,bid\n7,10,1\n007,10,\nx,10,\n");
}

#[test]
fn times_are_compared_however_each_file_spells_them() {
    let quotes = "symbol,ts,bid\na,2024-03-01T09:00:00,2\na,2024-03-02T00:00:01,8\n";
    folder("symbol,ts\na,2024-03-02\n", quotes)
        .query(AS_OF, &[])
        .gives("symbol,ts,bid\na,2024-03-02,2\n");
    folder("symbol,ts\na,2024-03-02T00:00:00Z\n", quotes)
        .query(AS_OF, &[])
        .fails_with(&["`ts`", "only one of them has a time zone"]);
}

#[test]
fn the_right_file_may_be_of_another_format() {
    let folder = folder(TRADES, "symbol,ts,bid\na,20,8\na,8,2\n");
    folder
        .query("SELECT symbol, ts + 0 AS ts, bid FROM 'quotes.csv'", &["-o", "quotes.parquet"])
        .gives("");
    folder.query(&AS_OF.replace("quotes.csv", "quotes.parquet"), &[]).gives(JOINED);
}

#[test]
fn a_failure_names_its_file_or_both_columns() {
    Folder::with("trades.csv", TRADES).query(AS_OF, &[]).fails_with(&["quotes.csv"]);
    folder(TRADES, "ticker,ts,bid\na,1,2\n").query(AS_OF, &[]).fails_with(&[
        "`symbol`",
        "quotes.csv",
        "ticker",
    ]);
    folder(TRADES, "symbol,ts,bid\na,noon,2\n").query(AS_OF, &[]).fails_with(&["`ts`"]);
    let rank = "SELECT rank() OVER (FROM 'quotes.csv' ORDER BY ts) FROM 'trades.csv'";
    folder(TRADES, TRADES).query(rank, &[]).fails_with(&["a left row has none"]);
}

#[test]
fn sorted_promises_time_order_and_is_checked() {
    folder(TRADES, "symbol,ts,bid\na,8,2\nc,9,0\na,20,8\n")
        .query(AS_OF, &["--sorted"])
        .gives(JOINED);
    folder(TRADES, "symbol,ts,bid\na,20,8\na,8,2\n")
        .query(AS_OF, &["--sorted"])
        .fails_with(&["row 2 of the right table"]);
}

#[test]
fn a_small_limit_changes_no_result_and_leaves_no_file() {
    // Two of three rows have one symbol.
    let rows = |count: i64| {
        (0..count)
            .map(|row| format!("s{},{},{row}\n", row % 3 / 2 * (row % 91), row * 7919 % 100_003))
            .collect::<String>()
    };
    let folder = folder(
        &format!("symbol,ts,n\n{}", rows(20_000)),
        &format!("symbol,ts,bid\n{}", rows(60_000)),
    );
    fs::create_dir(folder.path("spill")).unwrap();
    let unlimited = folder.query(AS_OF, &[]);
    assert_eq!(unlimited.stdout.lines().count(), 20_001);
    let limited =
        folder.query(AS_OF, &["--memory-limit", "3MB", "--threads", "1", "--spill-dir", "spill"]);
    assert_eq!((limited.status, limited.stderr.as_str()), (Some(0), ""));
    assert!(limited.stdout == unlimited.stdout);
    assert_eq!(fs::read_dir(folder.path("spill")).unwrap().count(), 0);
}
