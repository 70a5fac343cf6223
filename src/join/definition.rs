//! The windows over one right table, once they read only columns.

use arrow_schema::SchemaRef;

use crate::plan::{FrameStage, Level, find_or_add};
use crate::spec::{
    CheckedWindow, Error, Exclude, FrameUnit, Options, OrderKey, Result, Window, WindowKeys,
};

/// A left batch has the keys alone. A right batch has them at the same positions, and then all else
/// that the windows read.
#[derive(Clone, Debug)]
pub struct Join {
    /// The windows, checked against the right batches.
    pub level: Level,
    pub key_count: usize,
    pub stages: Vec<JoinStage>,
}

/// The windows that match the two tables' rows in the same way.
#[derive(Clone, Debug)]
pub struct JoinStage {
    pub keys: WindowKeys,
    pub has_exact_matches: bool,
    pub frames: Vec<FrameStage>,
}

impl Join {
    pub fn new(
        right: SchemaRef,
        key_count: usize,
        windows: &[Window],
        options: &Options,
    ) -> Result<Self> {
        let mut plain = windows.to_vec();
        plain.iter_mut().for_each(|window| window.over.join = Default::default());
        let level = Level::new(right, &plain, options)?;
        let mut stages = Vec::<JoinStage>::new();
        for (position, window) in level.stages.windows.iter().enumerate() {
            let has_exact_matches = !windows[position].over.join.without_exact_matches;
            let stage = find_or_add(
                &mut stages,
                |stage| stage.keys == window.keys && stage.has_exact_matches == has_exact_matches,
                || JoinStage { keys: window.keys.clone(), has_exact_matches, frames: Vec::new() },
            );
            stage.add(position, window);
        }
        Ok(Self { level, key_count, stages })
    }

    pub fn options(&self) -> &Options {
        &self.level.options
    }

    pub fn window(&self, position: usize) -> &CheckedWindow {
        &self.level.stages.windows[position]
    }

    /// The positions of the windows that its stages have, ascending. Results are in this order.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = Vec::from_iter(self.stages.iter().flat_map(JoinStage::windows));
        positions.sort_unstable();
        positions
    }

    /// The same with one of its stages alone.
    pub fn of_stage(&self, stage: &JoinStage) -> Self {
        Self { stages: vec![stage.clone()], ..self.clone() }
    }

    /// The first order key, which all windows must have in common if the inputs come in its order.
    pub fn time_key(&self) -> Result<&OrderKey> {
        let first = self.stages[0].keys.order.first();
        let is_alike = |key: &OrderKey| {
            first.is_some_and(|it| it.operand == key.operand && it.descending == key.descending)
        };
        match self.stages.iter().find(|stage| !stage.keys.order.first().is_some_and(is_alike)) {
            None => Ok(&self.stages[0].keys.order[0]),
            Some(stage) => {
                let cause = "for inputs in time order, all windows over a table need the same first \
                    ORDER BY key";
                Err(self.with_window_name(stage, Error::invalid_window(cause)))
            }
        }
    }

    /// The partition keys that are no order key. An argument is always a column of its own.
    pub fn only_hashed_columns(&self) -> Vec<usize> {
        let order_keys = self.stages.iter().flat_map(|stage| &stage.keys.order);
        let is_only_hashed =
            |&column: &usize| !order_keys.clone().any(|key| key.operand.index() == Some(column));
        (0..self.key_count).filter(is_only_hashed).collect()
    }

    /// Names a stage's first window in an error that names none.
    pub fn with_window_name(&self, stage: &JoinStage, error: Error) -> Error {
        self.level.stages.with_window_name(stage.frames[0].windows[0], error)
    }
}

impl JoinStage {
    pub fn add(&mut self, position: usize, window: &CheckedWindow) {
        let new_stage = || FrameStage { frame: window.frame.clone(), windows: Vec::new() };
        let stage = find_or_add(&mut self.frames, |stage| stage.frame == window.frame, new_stage);
        stage.windows.push(position);
    }

    pub fn windows(&self) -> impl Iterator<Item = usize> {
        self.frames.iter().flat_map(|stage| stage.windows.iter().copied())
    }

    /// Whether a frame needs the right rows' own peer groups. A RANGE frame compares them with the left
    /// row instead.
    pub fn needs_peers(&self) -> bool {
        self.frames.iter().any(|FrameStage { frame, .. }| match frame.unit {
            FrameUnit::Groups => true,
            FrameUnit::Rows => matches!(frame.exclude, Exclude::Group | Exclude::Ties),
            FrameUnit::Range => false,
        })
    }
}
