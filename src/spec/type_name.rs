//! SQL's names for Arrow's types.

use arrow_schema::DataType;

/// What SQL calls the type, such as `VARCHAR` or `DECIMAL(9, 2)`. Types that differ only in their
/// encoding or their unit have one name. The text is for people, and may change in any release.
pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    let name = match data_type {
        Null => "NULL",
        Boolean => "BOOLEAN",
        Int8 => "TINYINT",
        Int16 => "SMALLINT",
        Int32 => "INTEGER",
        Int64 => "BIGINT",
        UInt8 => "TINYINT UNSIGNED",
        UInt16 => "SMALLINT UNSIGNED",
        UInt32 => "INTEGER UNSIGNED",
        UInt64 => "BIGINT UNSIGNED",
        Float16 => "HALF FLOAT",
        Float32 => "REAL",
        Float64 => "DOUBLE",
        Utf8 | LargeUtf8 | Utf8View => "VARCHAR",
        Binary | LargeBinary | BinaryView => "VARBINARY",
        Date32 | Date64 => "DATE",
        Time32(_) | Time64(_) => "TIME",
        Timestamp(_, None) => "TIMESTAMP",
        Timestamp(_, Some(_)) => "TIMESTAMP WITH TIME ZONE",
        Duration(_) => "DURATION",
        Interval(_) => "INTERVAL",
        Map(..) => "MAP",
        Struct(_) => "STRUCT",
        Union(..) => "UNION",
        FixedSizeBinary(width) => return format!("BINARY({width})"),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => {
            return format!("DECIMAL({p}, {s})");
        }
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => return format!("{} ARRAY", type_name(item.data_type())),
        Dictionary(_, values) => return type_name(values),
        RunEndEncoded(_, values) => return type_name(values.data_type()),
    };
    name.to_owned()
}
