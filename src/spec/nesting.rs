//! The limit on how deep a type may nest.

use arrow_schema::DataType;

use super::{Error, ErrorKind, Result};

/// Arrow's kernels recurse once for each level, so a deeper type could overflow the stack.
const MAX_DEPTH: usize = 100;

pub(crate) fn check_nesting(data_type: &DataType) -> Result<()> {
    if nests_within(data_type, MAX_DEPTH) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Limit,
        format!("its type nests past the limit of {MAX_DEPTH} levels"),
    ))
}

fn nests_within(data_type: &DataType, levels: usize) -> bool {
    use DataType::*;
    let fits = |inner: &DataType| levels > 0 && nests_within(inner, levels - 1);
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _)
        | RunEndEncoded(_, item) => fits(item.data_type()),
        Struct(fields) => fields.iter().all(|field| fits(field.data_type())),
        Union(fields, _) => fields.iter().all(|(_, field)| fits(field.data_type())),
        Dictionary(_, values) => fits(values),
        _ => true,
    }
}
