//! Keeps a long operation from being copied into every loop of every strategy.

use super::operation::Fold;

/// The same operation, with the same results, but each step is a call. That costs little beside
/// a long step, and compiles ten times as fast.
pub struct OutOfLine<F>(pub F);

impl<F: Fold> Fold for OutOfLine<F> {
    type Value = F::Value;
    type State = F::State;
    const HAS_NEAR: bool = F::HAS_NEAR;

    #[inline(never)]
    fn blank(&self) -> F::Value {
        self.0.blank()
    }

    #[inline(never)]
    fn identity(&self) -> F::State {
        self.0.identity()
    }

    #[inline(never)]
    fn lift(&self, value: &F::Value) -> F::State {
        self.0.lift(value)
    }

    #[inline(never)]
    fn combine(&self, earlier: &F::State, later: &F::State) -> F::State {
        self.0.combine(earlier, later)
    }

    #[inline(never)]
    fn append(&self, state: &F::State, value: &F::Value) -> F::State {
        self.0.append(state, value)
    }

    #[inline(never)]
    fn prepend(&self, value: &F::Value, state: &F::State) -> F::State {
        self.0.prepend(value, state)
    }

    #[inline(never)]
    fn near(&self, core: &F::State) -> Option<impl Fold<Value = F::Value, State = F::State>> {
        self.0.near(core).map(OutOfLine)
    }

    #[inline(never)]
    fn settle(&self, state: F::State) -> F::State {
        self.0.settle(state)
    }
}
