//! Stands in for the table of expressions without the feature `expr`, and refuses to read one.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::spec::Column;

const REFUSAL: &str = "the window has expressions, which need the feature `expr`";

#[derive(Default, Serialize)]
pub(super) struct ExprTable;

impl<'de> Deserialize<'de> for ExprTable {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(REFUSAL))
    }
}

#[derive(Default)]
pub(super) struct WriteExprs {}

impl WriteExprs {
    pub fn into_table(self) -> Option<ExprTable> {
        None
    }
}

#[derive(Default)]
pub(super) struct ReadExprs {}

impl ReadExprs {
    pub fn new(_: ExprTable) -> Result<Self, String> {
        Err(REFUSAL.to_owned())
    }

    pub fn column(&self, _: usize) -> Result<Column, String> {
        Err(REFUSAL.to_owned())
    }
}
