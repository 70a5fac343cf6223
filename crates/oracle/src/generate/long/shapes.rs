//! Partitions and frames that lie past each size at which the library changes its method.

use arrow_schema::DataType;
use windrow::Exclude;

use super::Family;
use super::table::{LongTable, Role};
use crate::model::{Edge, Frame, Key, Operand, Query, Unit, Value};
use Reach::*;

/// A partition key and a frame.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    parts: Role,
    unit: Unit,
    back: Reach,
    forth: Reach,
    exclude: Exclude,
}

/// How far a frame reaches from the current row.
#[derive(Clone, Copy)]
enum Reach {
    Own,
    By(i64),
    ByColumn(Role),
    All,
}

/// Narrow enough for shifted vectors, and for lists of every frame.
const NARROW: Shape = rows(By(2), Own);
const NARROW_IN_PARTS: Shape = NARROW.in_many_parts();
/// Dozens of rows, which a sparse table covers.
const SHORT_RANGE: Shape = range(By(90), Own);
/// Hundreds of rows: past sparse tables, and around pivots or in stripes.
const SLIDING: Shape = rows(By(200), By(99));
/// Wider than a block, in stripes that span several.
const WIDE_STRIPES: Shape = rows(By(2999), Own);
/// Too wide for stripes, over three levels of the tree of totals, and wider than a stream's batches.
const WIDE: Shape = range(By(25_000), By(5000));
/// From the partition's first row, so that its length decides the height of the tree of totals.
const RUNNING: Shape = rows(All, Own);
/// Frames in pieces, in partitions so short that they are index vectors and not runs.
const IN_PIECES: Shape = groups(By(20), By(3)).in_many_parts().excluding(Exclude::Ties);
/// One answer for each partition.
const WHOLE: Shape = rows(All, All).in_many_parts();
/// Frames that move back and forth, near their rows.
const SCATTERED: Shape = rows(ByColumn(Role::ShortOffset), By(5));
/// The same, over spans of more than eight blocks.
const WIDELY_SCATTERED: Shape = rows(ByColumn(Role::LongOffset), Own);

impl Family {
    /// The shapes between which the family's kernels change.
    pub(super) fn shapes(self) -> &'static [Shape] {
        match self {
            Self::Ranks | Self::Shifts | Self::Lists => &[NARROW, NARROW_IN_PARTS],
            Self::Values | Self::Counts => &[SLIDING, IN_PIECES, RUNNING, SCATTERED],
            Self::Sums | Self::Extremes => {
                &[NARROW, WHOLE, SHORT_RANGE, SLIDING, WIDE, RUNNING, IN_PIECES, WIDELY_SCATTERED]
            }
            Self::Moments => &[SLIDING, WHOLE, NARROW, WIDE_STRIPES, WIDE, RUNNING, SCATTERED],
            Self::Bits | Self::UserDefined => &[SLIDING, IN_PIECES, WIDE, SCATTERED],
            Self::Distinct => &[WIDE, WHOLE, SCATTERED],
            Self::Quantiles => &[WIDE, WHOLE, SCATTERED, NARROW],
            Self::Modes => &[WIDE, WHOLE],
            Self::Regressions | Self::HigherMoments => &[SLIDING, WHOLE, WIDE_STRIPES, SCATTERED],
            Self::Products | Self::Exponentials => &[SLIDING, WHOLE, RUNNING, IN_PIECES],
            Self::Sequences => &[SLIDING, WHOLE, WIDE, RUNNING, IN_PIECES, SCATTERED],
            Self::TimeWeighted => &[SHORT_RANGE, WIDE, RUNNING, IN_PIECES, SCATTERED],
        }
    }

    /// The one shape for a million rows. Few are running, since the oracle reads all of a frame.
    pub(super) fn longest_shape(self) -> Shape {
        match self {
            Self::Sums | Self::Counts | Self::Values => RUNNING,
            Self::Extremes | Self::Moments | Self::Bits | Self::UserDefined => SLIDING,
            Self::Ranks | Self::Shifts | Self::Lists => NARROW,
            Self::Distinct | Self::Quantiles | Self::Modes => NARROW,
            Self::Regressions | Self::HigherMoments | Self::Products => NARROW,
            Self::Exponentials | Self::Sequences => NARROW,
            Self::TimeWeighted => SHORT_RANGE,
        }
    }
}

const fn rows(back: Reach, forth: Reach) -> Shape {
    Shape { parts: Role::FewParts, unit: Unit::Rows, back, forth, exclude: Exclude::NoOthers }
}

const fn range(back: Reach, forth: Reach) -> Shape {
    Shape { unit: Unit::Range, ..rows(back, forth) }
}

const fn groups(back: Reach, forth: Reach) -> Shape {
    Shape { unit: Unit::Groups, ..rows(back, forth) }
}

impl Shape {
    const fn in_many_parts(self) -> Self {
        Self { parts: Role::ManyParts, ..self }
    }

    const fn excluding(self, exclude: Exclude) -> Self {
        Self { exclude, ..self }
    }

    /// Gives a call these keys and this frame.
    pub fn apply(self, call: Query, table: &mut LongTable) -> Query {
        let mut key =
            |role| Key { column: table.column(role), descending: false, nulls_first: None };
        let partition_by = vec![key(self.parts)];
        let order_by = vec![key(Role::Time)];
        let frame = Frame {
            unit: self.unit,
            start: self.back.edge(Edge::Preceding, table),
            end: self.forth.edge(Edge::Following, table),
            exclude: self.exclude,
        };
        Query { partition_by, order_by, frame: Some(frame), ..call }
    }
}

impl Reach {
    fn edge(self, offset: fn(Operand) -> Edge, table: &mut LongTable) -> Edge {
        match self {
            Own => Edge::Current,
            By(count) => offset(Operand::Literal(Value::int(count), DataType::Int64)),
            ByColumn(role) => offset(Operand::Column(table.column(role))),
            All => Edge::Unbounded,
        }
    }
}
