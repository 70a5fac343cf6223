//! Joins the scans of several files, whose columns match by name.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use windrow::sql::type_name;

use super::common_type::{common_type, widen};
use super::scan::Scan;
use crate::failure::{Failure, Result};

/// For each of these columns, its position in a file that has it. Namesakes match in their order.
pub fn places(columns: &[FieldRef], file: &Schema) -> Vec<Option<usize>> {
    let mut unmatched = Vec::from_iter(file.fields().iter().map(|field| Some(field.name())));
    let place_of = |(position, column): (usize, &FieldRef)| {
        let name = Some(column.name());
        // Most files have their columns in one order.
        let usual = (unmatched.get(position) == Some(&name)).then_some(position);
        let place = usual.or_else(|| unmatched.iter().position(|&other| other == name))?;
        unmatched[place] = None;
        Some(place)
    };
    columns.iter().enumerate().map(place_of).collect()
}

/// The columns of all files, in the order in which they first appear.
pub fn all_columns<'a>(files: impl Iterator<Item = &'a SchemaRef>) -> Vec<FieldRef> {
    let mut columns = Vec::new();
    for file in files {
        let mut is_new = vec![true; file.fields().len()];
        places(&columns, file).into_iter().flatten().for_each(|place| is_new[place] = false);
        columns.extend(file.fields().iter().zip(is_new).filter(|it| it.1).map(|it| it.0.clone()));
    }
    columns
}

/// `open` scans the file with a number. One file is open at a time. `compared` names the columns
/// that a window puts in order.
pub fn concatenate(
    contexts: Vec<String>,
    compared: &[String],
    open: impl Fn(usize) -> Result<Scan> + Send + 'static,
) -> Result<Scan> {
    let first = open(0)?;
    if contexts.len() == 1 {
        return Ok(first);
    }
    let mut schema = first.schema.clone();
    for (part, context) in contexts.iter().enumerate().skip(1) {
        let merged = common_schema(&schema, &open(part)?.schema, compared);
        schema = merged.map_err(|failure| failure.context(context))?;
    }
    let common = schema.clone();
    let conformed = move |part, context: String| -> Result<Box<dyn Iterator<Item = _> + Send>> {
        let scan = open(part)?;
        let places = scanned_places(&common, &scan.schema)?;
        let common = common.clone();
        Ok(Box::new(scan.batches.map(move |batch| {
            conform(&batch?, &places, &common).map_err(|failure| failure.context(&context))
        })))
    };
    let batches = contexts.into_iter().enumerate().flat_map(move |(part, context)| {
        conformed(part, context).unwrap_or_else(|failure| Box::new(std::iter::once(Err(failure))))
    });
    Ok(Scan { schema, batches: Box::new(batches), has_fixed_dictionaries: false })
}

/// All scans have the same columns, but each in its own file's order.
fn scanned_places(common: &Schema, scanned: &Schema) -> Result<Vec<usize>> {
    let places: Option<Vec<_>> = places(common.fields(), scanned).into_iter().collect();
    places.ok_or_else(|| Failure::new("a file has changed while it was read"))
}

fn common_schema(schema: &Schema, other: &Schema, compared: &[String]) -> Result<SchemaRef> {
    let pairs = schema.fields().iter().zip(scanned_places(schema, other)?);
    let fields = pairs.map(|(field, place)| {
        common_field(field, other.field(place), compared.contains(field.name()))
    });
    let fields = fields.collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

fn common_field(before: &Field, here: &Field, is_compared: bool) -> Result<Field> {
    let differs = |here: &str, earlier: &str| {
        let name = before.name();
        Failure::new(format!(
            "the column `{name}` is {here} here, and {earlier} in the files before it"
        ))
    };
    let mut data_type = common_type(before.data_type(), here.data_type()).ok_or_else(|| {
        let types = [here.data_type(), before.data_type()];
        let [here, earlier] = match types.map(type_name) {
            // Only Arrow's names tell these two apart.
            [here, earlier] if here == earlier => types.map(DataType::to_string),
            names => names,
        };
        differs(&here, &earlier)
    })?;
    let with_values = [here, before].into_iter().filter(|field| !field.data_type().is_null());
    let ordered = Vec::from_iter(with_values.map(|field| field.dict_is_ordered() == Some(true)));
    let is_ordered = ordered.contains(&true) && !ordered.contains(&false);
    if is_compared && ordered.contains(&true) && !is_ordered {
        let kind = |is_ordered| if is_ordered { "ordered categories" } else { "plain values" };
        return Err(differs(kind(ordered[0]), kind(ordered[1])));
    }
    if is_ordered && !matches!(data_type, DataType::Dictionary(..)) {
        data_type = DataType::Dictionary(Box::new(DataType::Int32), Box::new(data_type));
    }
    let is_nullable = before.is_nullable() || here.is_nullable();
    let field = before.clone().with_data_type(data_type).with_nullable(is_nullable);
    Ok(field.with_dict_is_ordered(is_ordered))
}

fn conform(batch: &RecordBatch, places: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = places.iter().zip(schema.fields()).map(|(&place, field)| {
        widen(batch.column(place), field.data_type()).map_err(|it| it.in_column(field.name()))
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}
