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
    pub(crate) unit: Unit,
    pub(crate) start: Bound,
    pub(crate) end: Bound,
    pub(crate) exclude: Exclude,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Rows,
    Range,
    Groups,
}

/// One end of a [`Frame`]. Both ends are inside it, as in SQL.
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
        Self::new(Unit::Rows, start, end)
    }

    /// `RANGE BETWEEN start AND end`: offsets are distances along the one order key.
    pub fn range(start: Bound, end: Bound) -> Self {
        Self::new(Unit::Range, start, end)
    }

    /// `GROUPS BETWEEN start AND end`: offsets count peer groups.
    pub fn groups(start: Bound, end: Bound) -> Self {
        Self::new(Unit::Groups, start, end)
    }

    pub(crate) fn new(unit: Unit, start: Bound, end: Bound) -> Self {
        Self { unit, start, end, exclude: Exclude::NoOthers }
    }

    /// `EXCLUDE ...`.
    pub fn exclude(mut self, exclude: Exclude) -> Self {
        self.exclude = exclude;
        self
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

impl fmt::Display for Unit {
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
        write!(f, "{} BETWEEN {} AND {}{exclude}", self.unit, self.start, self.end)
    }
}
