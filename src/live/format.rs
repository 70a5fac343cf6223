//! Saved states, which every later release must be able to read.
//!
//! A fold's `Persist`, and whether a window runs in place or keeps rows, are a part of the format.
//! A change to either needs a new version and a migration, and `tests/fixtures/live-v1.bin` must
//! still open.
//!
//! # Version 1
//!
//! Numbers are little-endian, without padding. Bytes, text and Arrow IPC streams follow their
//! length, which has 64 bits.
//!
//! | Part | Holds |
//! |---|---|
//! | `windrow live`, and 32 bits | The version |
//! | Schema | The input's names and types, as IPC |
//! | Plan | Text: the options that change results, and a line for each window or distinct subexpression |
//! | Progress | Whether it is finished, and the time that was advanced to |
//! | Categories | The entries of each ordered dictionary, as IPC |
//! | For each level of nesting | The count of rows so far, and the rows that wait. For each set of keys: the keys as IPC, their last times, each fold's states, and the kept rows as IPC |
//! | 32 bits | The CRC-32 of all that |

use super::description::describe;
use super::level::{LevelSelection, LiveLevel};
use super::state::State;
use crate::columns::row_store::{load_columns, save_columns};
use crate::kernels::keyed::{Decoder, Encoder, damaged};
use crate::spec::{Error, Result, ipc};

const MAGIC: &[u8] = b"windrow live";
const VERSION: u32 = 1;

impl State {
    pub fn save(&mut self) -> Result<Vec<u8>> {
        let all = Vec::from_iter(self.levels.iter().map(LiveLevel::select_all));
        self.save_selected(&all)
    }

    /// `selections` has one for each level.
    pub fn save_selected(&mut self, selections: &[LevelSelection]) -> Result<Vec<u8>> {
        let mut out = Encoder(MAGIC.to_vec());
        out.put(&VERSION);
        let refusal =
            |cause| Error::invalid_data(format!("the state's schema can't be saved: {cause}"));
        out.put_bytes(&ipc::write(&self.bare_schema(), None).map_err(refusal)?);
        out.put_bytes(describe(&self.plan).as_bytes());
        out.put(&self.progress.is_finished);
        out.put(&self.progress.watermark.is_some());
        if let Some(watermark) = &self.progress.watermark {
            save_columns(vec![watermark.value.clone()], 1, &mut out)?;
        }
        self.categories.save(&mut out)?;
        for (level, selection) in self.levels.iter_mut().zip(selections) {
            level.save(selection, &mut out)?;
        }
        out.put(&crc32fast::hash(&out.0));
        Ok(out.0)
    }

    /// The state that was saved, if its plan is this one's.
    pub fn restored(&self, saved: &[u8]) -> Result<Self> {
        let mut restored = self.emptied()?;
        restored.transaction(true, |state| state.load(saved))?;
        Ok(restored)
    }

    /// One with its own keys and those that were saved.
    pub fn merged(&mut self, saved: &[u8]) -> Result<Self> {
        let own = self.save()?;
        let mut merged = self.restored(&own)?;
        let mut other = self.restored(saved)?;
        if merged.progress.is_finished || other.progress.is_finished {
            return Err(Error::invalid_data("a state that has been finished can't be merged"));
        }
        let calls =
            merged.levels.iter_mut().flat_map(|level| &mut level.stages).flat_map(|it| it.calls());
        let others =
            other.levels.iter_mut().flat_map(|level| &mut level.stages).flat_map(|it| it.calls());
        for (call, other) in calls.zip(others) {
            other.widen_to(call.widenings().max(other.widenings()))?;
        }
        let widened = other.save()?;
        merged.transaction(true, |state| state.load(&widened))?;
        Ok(merged)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        let mut input = Decoder(checked_body(saved)?);
        self.check_plan(&mut input)?;
        self.progress.is_finished = input.get()?;
        if input.get()? {
            let key = self.time_key.as_ref().map_err(|_| damaged("it has a time, but no order"))?;
            let value = load_columns(std::slice::from_ref(key.data_type()), Some(1), &mut input)?;
            // Either state may have freed keys that a row before its time would need.
            self.progress.advance(key.convert(&value[0], self.plan.options())?);
        }
        self.categories.load(&mut input)?;
        self.levels.iter_mut().try_for_each(|level| level.load(&mut input))?;
        if input.0.is_empty() { Ok(()) } else { Err(damaged("it goes on past its end")) }
    }

    /// The input's names and types. Metadata changes no result, and its order isn't fixed.
    fn bare_schema(&self) -> arrow_schema::Schema {
        let fields = self.plan.input_schema().fields().iter();
        let bare = fields.map(|field| {
            (**field).clone().with_metadata(std::collections::HashMap::new()).with_nullable(true)
        });
        arrow_schema::Schema::new(Vec::from_iter(bare))
    }

    fn check_plan(&self, input: &mut Decoder) -> Result<()> {
        let refusal = |what: &str, saved: &dyn std::fmt::Display, own: &dyn std::fmt::Display| {
            Error::invalid_window(format!(
                "the state was saved with other {what}: `{saved}` in place of `{own}`"
            ))
        };
        let columns = |schema: &arrow_schema::Schema| {
            let column = |it: &arrow_schema::FieldRef| {
                let order = if it.dict_is_ordered() == Some(true) { ", ordered" } else { "" };
                format!("{}: {}{order}", it.name(), it.data_type())
            };
            Vec::from_iter(schema.fields().iter().map(column))
        };
        let (schema, _) = ipc::read(input.get_bytes()?).map_err(damaged)?;
        if let Some([saved, own]) =
            first_difference(&columns(&schema), &columns(self.plan.input_schema()))
        {
            return Err(refusal("columns", &saved, &own));
        }
        let lines = |text: &str| Vec::from_iter(text.split('\n').map(str::to_owned));
        let saved = String::from_utf8_lossy(input.get_bytes()?);
        match first_difference(&lines(&saved), &lines(&describe(&self.plan))) {
            Some([saved, own]) => Err(refusal("windows or options", &saved, &own)),
            None => Ok(()),
        }
    }
}

fn first_difference<'a>(saved: &'a [String], own: &'a [String]) -> Option<[&'a str; 2]> {
    let position = (0..saved.len().max(own.len())).find(|&it| saved.get(it) != own.get(it))?;
    Some([saved, own].map(|lines| lines.get(position).map_or("nothing", String::as_str)))
}

/// What lies between the version and the checksum.
fn checked_body(saved: &[u8]) -> Result<&[u8]> {
    let no_state = || Error::invalid_data("these bytes are no saved state of windrow's");
    let mut input = Decoder(saved.strip_prefix(MAGIC).ok_or_else(no_state)?);
    let version: u32 = input.get()?;
    if version != VERSION {
        return Err(Error::invalid_data(format!(
            "the saved state has format version {version}, and this windrow reads version {VERSION}"
        )));
    }
    let (body, checksum) = input.0.split_last_chunk().ok_or_else(|| damaged("it ends too soon"))?;
    if crc32fast::hash(&saved[..saved.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum is wrong"));
    }
    Ok(body)
}
