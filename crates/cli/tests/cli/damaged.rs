//! A damaged Arrow or Parquet file gives every row or an error.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
};

use crate::folder::Folder;
use crate::formats::batch;

const SIX_ROWS: &str = "n\n6\n";

fn three_batches() -> [RecordBatch; 3] {
    [0, 2, 4].map(|first| batch(vec![("t", Arc::new(Int64Array::from(vec![first, first + 1])))]))
}

fn count(name: &str) -> String {
    format!("SELECT count(*) OVER () AS n FROM '{name}' LIMIT 1")
}

/// Says whether the file was refused.
#[track_caller]
fn assert_loses_no_row(folder: &Folder, name: &str, bytes: &[u8]) -> bool {
    folder.write(name, bytes);
    let run = folder.query(&count(name), &[]);
    let is_refused = run.status != Some(0);
    if is_refused {
        run.fails_with(&[name])
    } else {
        run.gives(SIX_ROWS)
    }
    is_refused
}

#[test]
fn an_arrow_file_loses_no_batch() {
    let folder = Folder::new();
    folder.write_batches("in.arrow", &three_batches());
    let whole = fs::read(folder.path("in.arrow")).unwrap();
    assert!(!assert_loses_no_row(&folder, "in.arrow", &whole));
    // Small numbers are the kinds of messages, and the counts of rows and of batches.
    let mut refused = 0;
    for at in (whole.len() / 2..whole.len()).filter(|&at| matches!(whole[at], 2 | 3)) {
        for value in [0, 1] {
            let mut damaged = whole.clone();
            damaged[at] = value;
            refused += usize::from(assert_loses_no_row(&folder, "in.arrow", &damaged));
        }
    }
    assert!(refused >= 6, "{refused}");
}

#[test]
fn an_arrow_stream_must_be_whole() {
    let batches = three_batches();
    let mut writer = StreamWriter::try_new(Vec::new(), batches[0].schema_ref()).unwrap();
    let ends = batches.map(|batch| {
        writer.write(&batch).unwrap();
        writer.get_ref().len()
    });
    let whole = writer.into_inner().unwrap();
    let folder = Folder::new();
    assert!(!assert_loses_no_row(&folder, "in.arrow", &whole));
    let mut ends_early = whole.clone();
    ends_early[ends[0]..][..4].fill(0);
    for bytes in [&whole[..ends[1]], &whole[..ends[1] + 2], &ends_early, &whole.repeat(2)] {
        assert!(assert_loses_no_row(&folder, "in.arrow", bytes));
    }
}

#[test]
fn parquet_s_checksums_are_verified() {
    // pyarrow wrote this with `write_page_checksum`, uncompressed. Its `x` is 1000 and 2000.
    let mut bytes = include_bytes!("../fixtures/checksums.parquet").to_vec();
    let sql = "SELECT * FROM 'in.parquet'";
    Folder::with("in.parquet", &bytes).query(sql, &[]).gives("n,x\n1,1000\n2,2000\n");
    let at = bytes.windows(8).position(|it| it == 2000_i64.to_le_bytes()).unwrap();
    bytes[at] += 1;
    Folder::with("in.parquet", &bytes).query(sql, &[]).fails_with(&["column `x`", "checksum"]);
}

#[test]
fn parquet_s_counts_must_agree() {
    let folder = Folder::new();
    folder.write_batches("whole.parquet", &three_batches());
    let file = File::open(folder.path("whole.parquet")).unwrap();
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let with_footer = |rows, groups: &[RowGroupMetaData]| {
        let schema = metadata.file_metadata().schema_descr_ptr();
        let about = FileMetaData::new(1, rows, None, None, schema, None);
        let mut bytes = fs::read(folder.path("whole.parquet")).unwrap();
        let changed = ParquetMetaData::new(about, groups.to_vec());
        ParquetMetaDataWriter::new(&mut bytes, &changed).finish().unwrap();
        bytes
    };
    let groups = metadata.row_groups();
    // The writer counts the file's rows itself, as a field of two bytes just before the row groups.
    let with_count = |rows: u8, groups: &[RowGroupMetaData]| {
        let mut bytes = with_footer(6, groups);
        let counted = [0x16, 4 * groups.len() as u8, 0x19, (groups.len() as u8) << 4 | 0xc];
        let at = bytes.windows(4).rposition(|it| it == counted).unwrap();
        bytes[at + 1] = 2 * rows;
        bytes
    };
    assert!(!assert_loses_no_row(&folder, "in.parquet", &with_count(0, groups)));
    assert!(assert_loses_no_row(&folder, "in.parquet", &with_count(6, &groups[..2])));
    let mut short = groups.to_vec();
    short[1] = short[1].clone().into_builder().set_num_rows(1).build().unwrap();
    assert!(assert_loses_no_row(&folder, "in.parquet", &with_footer(5, &short)));
}
