//! Tells a frame's start from its end.

use crate::spec::FrameEnds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoundKind {
    Start,
    End,
}

impl BoundKind {
    #[cfg(test)]
    pub const BOTH: [Self; 2] = [Self::Start, Self::End];

    /// The kind to resolve a bound as. An EXCLUSIVE start lies just past the keys equal to its
    /// boundary value, like an inclusive end. An EXCLUSIVE end lies at the first of those keys,
    /// like an inclusive start.
    pub fn resolved_as(self, ends: FrameEnds) -> Self {
        match self {
            Self::Start if ends.open_start => Self::End,
            Self::End if ends.open_end => Self::Start,
            Self::Start | Self::End => self,
        }
    }

    /// How far the bound lies past the row, group or key that SQL names for it. Frames are
    /// half-open, so an end lies one past it.
    #[inline(always)]
    pub fn past(self) -> i64 {
        match self {
            Self::Start => 0,
            Self::End => 1,
        }
    }
}
