//! The frame clause.

use std::fmt;

use super::Arg;

/// Which rows around the current one a function sees.
///
/// ```
/// # use windrow::{Bound, Exclude, Frame};
/// let frame = Frame::rows(Bound::preceding(2), Bound::CurrentRow).exclude(Exclude::Ties);
/// assert_eq!(frame.to_string(), "ROWS BETWEEN 2 PRECEDING AND CURRENT ROW EXCLUDE TIES");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Frame {
    pub(crate) unit: FrameUnit,
    pub(crate) start: Bound,
    pub(crate) end: Bound,
    pub(crate) exclude: Exclude,
    pub(crate) open_start: bool,
    pub(crate) open_end: bool,
    pub(crate) end_at_row: bool,
    pub(crate) include_prevailing: bool,
}

/// What the offsets of a [`Frame`] measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FrameUnit {
    /// `ROWS`: a number of rows.
    Rows,
    /// `RANGE`: a distance along the first order key.
    Range,
    /// `GROUPS`: a number of peer groups.
    Groups,
}

/// One end of a [`Frame`]. Bounds are inclusive, as in SQL, unless the frame makes them exclusive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Bound {
    /// The partition's first row.
    UnboundedPreceding,
    /// This far before the current row.
    Preceding(Arg),
    /// The current row; for RANGE and GROUPS, with its peers.
    CurrentRow,
    /// This far after the current row.
    Following(Arg),
    /// The partition's last row.
    UnboundedFollowing,
}

/// Rows to leave out of a [`Frame`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exclude {
    /// None.
    #[default]
    NoOthers,
    /// The current row.
    CurrentRow,
    /// The current row and its peers.
    Group,
    /// The current row's peers, but not the row itself.
    Ties,
}

impl Frame {
    /// `ROWS BETWEEN start AND end`: offsets count rows.
    pub fn rows(start: Bound, end: Bound) -> Self {
        Self::new(FrameUnit::Rows, start, end)
    }

    /// `RANGE BETWEEN start AND end`: offsets are distances along the first order key.
    pub fn range(start: Bound, end: Bound) -> Self {
        Self::new(FrameUnit::Range, start, end)
    }

    /// `GROUPS BETWEEN start AND end`: offsets count peer groups.
    pub fn groups(start: Bound, end: Bound) -> Self {
        Self::new(FrameUnit::Groups, start, end)
    }

    pub(crate) fn new(unit: FrameUnit, start: Bound, end: Bound) -> Self {
        Self {
            unit,
            start,
            end,
            exclude: Exclude::NoOthers,
            open_start: false,
            open_end: false,
            end_at_row: false,
            include_prevailing: false,
        }
    }

    /// `EXCLUDE ...`.
    pub fn exclude(mut self, exclude: Exclude) -> Self {
        self.exclude = exclude;
        self
    }

    /// `start EXCLUSIVE`: a RANGE frame leaves out the keys that are exactly at its start.
    ///
    /// ```
    /// # use windrow::{Bound, Frame};
    /// let frame = Frame::range(Bound::preceding(60), Bound::CurrentRow).open_start().end_at_row();
    /// assert_eq!(frame.to_string(), "RANGE BETWEEN 60 PRECEDING EXCLUSIVE AND CURRENT ROW ONLY");
    /// ```
    pub fn open_start(mut self) -> Self {
        self.open_start = true;
        self
    }

    /// `end EXCLUSIVE`: a RANGE frame leaves out the keys that are exactly at its end.
    pub fn open_end(mut self) -> Self {
        self.open_end = true;
        self
    }

    /// `AND CURRENT ROW ONLY`: a RANGE frame that ends at [`Bound::CurrentRow`] stops at that row,
    /// and not at its last peer, so that no result depends on a later row.
    pub fn end_at_row(mut self) -> Self {
        self.end_at_row = true;
        self
    }

    /// `INCLUDE PREVAILING`: a RANGE frame also has the last row before its start, whose value still
    /// held there, unless a row lies exactly on the start.
    pub fn include_prevailing(mut self) -> Self {
        self.include_prevailing = true;
        self
    }

    /// What its offsets measure.
    pub fn get_unit(&self) -> FrameUnit {
        self.unit
    }

    /// Where it starts.
    pub fn get_start(&self) -> &Bound {
        &self.start
    }

    /// Where it ends.
    pub fn get_end(&self) -> &Bound {
        &self.end
    }

    /// The rows that it leaves out.
    pub fn get_exclude(&self) -> Exclude {
        self.exclude
    }

    /// Whether it leaves out the keys that are exactly at its start.
    pub fn get_open_start(&self) -> bool {
        self.open_start
    }

    /// Whether it leaves out the keys that are exactly at its end.
    pub fn get_open_end(&self) -> bool {
        self.open_end
    }

    /// Whether it stops at the current row, and not at its last peer.
    pub fn get_end_at_row(&self) -> bool {
        self.end_at_row
    }

    /// Whether it has the last row before its start.
    pub fn get_include_prevailing(&self) -> bool {
        self.include_prevailing
    }
}

impl Bound {
    /// `offset PRECEDING`, from a number, an interval or a column's name.
    pub fn preceding(offset: impl Into<Arg>) -> Self {
        Self::Preceding(offset.into())
    }

    /// `offset FOLLOWING`, from a number, an interval or a column's name.
    pub fn following(offset: impl Into<Arg>) -> Self {
        Self::Following(offset.into())
    }
}

impl fmt::Display for FrameUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rows => "ROWS",
            Self::Range => "RANGE",
            Self::Groups => "GROUPS",
        })
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnboundedPreceding => f.write_str("UNBOUNDED PRECEDING"),
            Self::Preceding(offset) => write!(f, "{offset} PRECEDING"),
            Self::CurrentRow => f.write_str("CURRENT ROW"),
            Self::Following(offset) => write!(f, "{offset} FOLLOWING"),
            Self::UnboundedFollowing => f.write_str("UNBOUNDED FOLLOWING"),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exclude = match self.exclude {
            Exclude::NoOthers => "",
            Exclude::CurrentRow => " EXCLUDE CURRENT ROW",
            Exclude::Group => " EXCLUDE GROUP",
            Exclude::Ties => " EXCLUDE TIES",
        };
        let when = |on, text| if on { text } else { "" };
        write!(f, "{} BETWEEN {}{}", self.unit, self.start, when(self.open_start, " EXCLUSIVE"))?;
        write!(f, " AND {}{}", self.end, when(self.end_at_row, " ONLY"))?;
        f.write_str(when(self.open_end, " EXCLUSIVE"))?;
        write!(f, "{}{exclude}", when(self.include_prevailing, " INCLUDE PREVAILING"))
    }
}
