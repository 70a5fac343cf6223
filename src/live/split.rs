//! Splits a state by the partition keys that all its windows have.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};

use super::level::LevelSelection;
use super::state::State;
use crate::columns::batches::batch_with;
use crate::keys::key_index::KeyIndex;
use crate::spec::{CheckedWindow, Error, Result, decoded_type};

/// The distinct values of the shared keys, and which of them each key and waiting row has.
struct SharedKeys {
    columns: Vec<usize>,
    index: KeyIndex,
    /// For each level, everything in it, and the id in `index` of each of those.
    levels: Vec<[LevelSelection; 2]>,
}

impl State {
    fn shared_keys(&self) -> Result<SharedKeys> {
        let input = self.plan.input_schema();
        let windows = || self.plan.levels.iter().flat_map(|level| &level.stages.windows);
        let is_shared = |&column: &usize| {
            let has_it = |window: &CheckedWindow| {
                window.keys.partition.iter().any(|key| key.index() == Some(column))
            };
            windows().next().is_some() && windows().all(has_it)
        };
        let columns = Vec::from_iter((0..input.fields().len()).filter(is_shared));
        if columns.is_empty() {
            return Err(Error::invalid_window(
                "no input column is a partition key of every window, so the state can't be split",
            ));
        }
        let types = columns.iter().map(|&column| decoded_type(input.field(column).data_type()));
        let mut index = KeyIndex::new(types.collect(), self.plan.options());
        let mut levels = Vec::new();
        for level in &self.levels {
            let all = level.select_all();
            let mut ids = LevelSelection { keys: Vec::new(), slots: Vec::new() };
            for (stage, keys) in level.stages.iter().zip(&all.keys) {
                let position = |&column: &usize| {
                    stage.keys.partition.iter().position(|key| key.index() == Some(column))
                };
                let positions = Vec::from_iter(columns.iter().filter_map(position));
                ids.keys.push(
                    index.ids(&stage.index.values().take_columns(&positions, keys)?, keys.len())?,
                );
            }
            if let Some(waiting) = &level.waiting {
                ids.slots = index.ids(&waiting.columns(&columns, &all.slots)?, all.slots.len())?;
            }
            levels.push([all, ids]);
        }
        Ok(SharedKeys { columns, index, levels })
    }

    pub fn keys(&self) -> Result<RecordBatch> {
        let SharedKeys { columns, index, .. } = self.shared_keys()?;
        let field = |(&column, data_type): (&usize, &_)| {
            Field::new(self.plan.input_schema().field(column).name(), Clone::clone(data_type), true)
        };
        let schema =
            Schema::new(Vec::from_iter(columns.iter().zip(index.values().types()).map(field)));
        let values = index.values().take(&Vec::from_iter(0..index.len() as u32))?;
        batch_with(&Arc::new(schema), values, index.len())
    }

    /// Saves only the keys for which `is_kept` holds, which has a flag for each row of [`Self::keys`].
    pub fn save_keys(&mut self, is_kept: &[bool]) -> Result<Vec<u8>> {
        let SharedKeys { index, levels, .. } = self.shared_keys()?;
        if is_kept.len() != index.len() {
            let cause = format!(
                "the state has {} keys, but there are {} flags",
                index.len(),
                is_kept.len()
            );
            return Err(Error::invalid_data(cause));
        }
        let kept = |all: &[u32], ids: &[u32]| {
            Vec::from_iter(
                all.iter().zip(ids).filter(|&(_, &id)| is_kept[id as usize]).map(|(&it, _)| it),
            )
        };
        let selection = |[all, ids]: &[LevelSelection; 2]| LevelSelection {
            keys: all.keys.iter().zip(&ids.keys).map(|(all, ids)| kept(all, ids)).collect(),
            slots: kept(&all.slots, &ids.slots),
        };
        self.save_selected(&Vec::from_iter(levels.iter().map(selection)))
    }
}
