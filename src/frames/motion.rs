//! How a frame's bounds move from row to row.

/// Decides which algorithms can evaluate a frame. Later variants are less regular.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    /// Neither bound ever moves back.
    Forward,
    /// Forward, except for short steps back at some month ends and time zone transitions.
    Drifting,
    /// A bound can move anywhere, as when each row has its own offset.
    Scattered,
}
