//! GeoParquet's description of geometry columns.

use serde_json::{Value, json};

use super::Change;

pub const KEY: &str = "geo";

/// Makes it true of another file's rows too. It gives up if they differ in more than their rows.
pub fn merge(geo: &mut Value, mut other: Value) -> Option<()> {
    for (name, column) in geo.get_mut("columns")?.as_object_mut()? {
        let theirs = other.get_mut("columns")?.get_mut(name)?;
        if column != theirs {
            forget_rows(column);
            forget_rows(theirs);
        }
    }
    (geo["columns"] == other["columns"]).then_some(())
}

/// Makes it true of a result. It gives up if that lacks the primary column.
pub fn update(geo: &mut Value, change: &Change) -> Option<()> {
    change.keeps(geo["primary_column"].as_str()?).then_some(())?;
    let columns = geo.get_mut("columns")?.as_object_mut()?;
    columns.retain(|name, _| change.keeps(name));
    for column in columns.values_mut() {
        if change.may_drop_rows {
            forget_rows(column);
        }
        let boxes = column["covering"]["bbox"]["xmin"][0].as_str();
        if boxes.is_some_and(|name| !change.keeps(name)) {
            column.as_object_mut()?.remove("covering");
        }
    }
    Some(())
}

/// Drops what a column's entry says of its rows. No list of types means that they are unknown.
fn forget_rows(column: &mut Value) {
    let Some(column) = column.as_object_mut() else { return };
    column.remove("bbox");
    if let Some(types) = column.get_mut("geometry_types") {
        *types = json!([]);
    }
}
