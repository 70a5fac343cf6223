//! The order that a caller promises of a stream's rows.

use crate::plan::{Level, Plan};
use crate::spec::{Column, Error, OrderKey, Result, SortKey, WindowKeys};

/// What a [`Stream`](crate::Stream) may assume about the order of its rows.
///
/// The stream [checks](Self::checked) that it holds, unless it is [`unchecked`](Self::unchecked).
#[derive(Clone, Debug)]
#[must_use]
pub struct InputOrder {
    /// Absent if the input is sorted for every window.
    grouped_by: Option<Vec<Column>>,
    sorted_by: Vec<SortKey>,
    is_interleaved: bool,
    is_checked: bool,
}

impl InputOrder {
    /// For every window, the rows of a partition come together and in the window's order.
    /// The partitions themselves may come in any order.
    pub fn sorted() -> Self {
        Self { grouped_by: None, sorted_by: Vec::new(), is_interleaved: false, is_checked: true }
    }

    /// Rows that are equal in these columns come together. Each must be a partition key of every
    /// window. The stream holds one such group at a time, and sorts it.
    pub fn grouped_by(keys: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        Self { grouped_by: Some(keys.into_iter().map(Into::into).collect()), ..Self::sorted() }
    }

    /// Rows come in any order, so the stream holds them all until it is finished.
    pub fn any() -> Self {
        Self { grouped_by: Some(Vec::new()), ..Self::sorted() }
    }

    /// Within a group, rows are ordered by these keys. A window whose order keys begin with them
    /// sorts only by the rest.
    pub fn sorted_by(mut self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        self.sorted_by = keys.into_iter().map(Into::into).collect();
        self
    }

    /// Within a group, each partition's rows come in the window's order, though those of different
    /// partitions are interleaved. The stream then holds no group: it keeps a state for each key, as a
    /// [`Live`](crate::Live) does, and never spills. A window that needs its partition's last row is refused.
    ///
    /// Rows still come out in the input's order, so one that waits holds up all later ones. If they are
    /// [`sorted_by`](Self::sorted_by) the windows' first order key, its time advances with them.
    pub fn interleaved(mut self) -> Self {
        self.is_interleaved = true;
        self
    }

    /// Has the stream check each batch as it is pushed, which is the default. The first row that is
    /// out of order, or whose partition had ended, gives an error of kind
    /// [`Unsorted`](crate::ErrorKind::Unsorted) with its number. Results that were taken before that error
    /// may be wrong.
    ///
    /// The stream then remembers each partition's keys, in up to a quarter of its budget.
    /// Past that, partitions must come in the order of their keys, ascending or descending.
    pub fn checked(mut self) -> Self {
        self.is_checked = true;
        self
    }

    /// Takes the promise on trust, for an engine that has just sorted the rows itself. If it doesn't
    /// hold, results are unspecified, or there is an error.
    pub fn unchecked(mut self) -> Self {
        self.is_checked = false;
        self
    }

    /// Checks the promise against each level of a plan.
    pub(super) fn resolve(&self, plan: &Plan) -> Result<Vec<OrderedLevel>> {
        let is_checked = self.is_checked;
        let Some(grouped_by) = &self.grouped_by else {
            let sorted = |level: &Level| OrderedLevel {
                level: level.clone(),
                grouped_by: None,
                is_interleaved: false,
                is_checked,
            };
            return Ok(plan.levels.iter().map(sorted).collect());
        };
        let input = plan.input_schema();
        let partition = grouped_by.iter().map(|column| column.resolve(input));
        let order = self.sorted_by.iter().map(|key| OrderKey::new(key, input, plan.options()));
        let keys = WindowKeys {
            partition: partition.collect::<Result<_>>()?,
            order: order.collect::<Result<_>>()?,
        };
        for window in plan.levels.iter().flat_map(|level| &level.stages.windows) {
            if let Some(stray) =
                keys.partition.iter().find(|key| !window.keys.partition.contains(key))
            {
                let cause = "the input is grouped by this column, but it is no partition key";
                return Err(stray
                    .with_column(Error::invalid_window(cause))
                    .in_window(&window.name));
            }
        }
        let is_interleaved = self.is_interleaved;
        let grouped = |(position, level): (usize, &Level)| {
            let mut keys = keys.clone();
            let mut level = level.clone();
            if is_interleaved {
                Plan::of_level(&level).live()?;
            } else {
                level = level.ranking_also(&mut keys.order);
            }
            // Each level passes its rows on in their order, so one check serves all.
            let is_checked = is_checked && position == 0;
            Ok(OrderedLevel { level, grouped_by: Some(keys), is_interleaved, is_checked })
        };
        plan.levels.iter().enumerate().map(grouped).collect()
    }
}

/// A level of a plan, with an [`InputOrder`] whose columns were found in its schema.
#[derive(Debug)]
pub(super) struct OrderedLevel {
    /// It has the ranks that the order's keys need.
    pub level: Level,
    /// The keys that make a group, and those that its rows are sorted by. Absent if the input is sorted
    /// for every window.
    pub grouped_by: Option<WindowKeys>,
    pub is_interleaved: bool,
    pub is_checked: bool,
}

impl OrderedLevel {
    /// Whether it holds all rows until the input ends.
    pub fn is_one_group(&self) -> bool {
        !self.is_interleaved && self.grouped_by.as_ref().is_some_and(|it| it.partition.is_empty())
    }
}
