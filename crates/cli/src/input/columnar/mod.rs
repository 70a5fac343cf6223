//! Arrow IPC and Parquet files, which carry their own types.

mod column_groups;
mod footer;
mod ipc;
mod leaf_probes;
mod parquet;
mod row_groups;
mod selection;

pub use self::parquet::{ParquetFile, scan_parquet};
pub use ipc::{arrow_schema, scan_arrow};
