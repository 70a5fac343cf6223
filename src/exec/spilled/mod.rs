//! Evaluates a group that has outgrown the budget.

mod dealt;
mod group;
mod large_partition;
mod stage;

use arrow_array::RecordBatch;

use super::account::Account;
use super::cost::Cost;
use super::output::Output;
use super::plan::Plan;
use crate::columns::footprint::own_bytes_of_all;
use crate::spec::Result;
use dealt::DealtInput;
pub use dealt::PartByPart;
use group::SpilledGroup;
use stage::Stage;

pub enum Spilled {
    InInputOrder(Box<SpilledGroup>),
    Dealt(Box<DealtInput>),
}

impl Spilled {
    /// Starts with the group's rows so far. `is_last` says that no group can follow it.
    pub fn new(
        held: Vec<RecordBatch>,
        plan: &Plan,
        cost: &Cost,
        is_last: bool,
        account: &mut Account,
    ) -> Result<Self> {
        let limit = account.budget.as_ref().and_then(|budget| budget.limit);
        let held_cost = held
            .iter()
            .map(|batch| own_bytes_of_all(batch.columns()) + cost.of_batch(batch))
            .fold(0, usize::saturating_add);
        let external =
            account.external(limit.unwrap_or(held_cost.max(8 * account.piece_bytes())))?;
        let mut spilled = match Stage::in_any_order(plan, &external, account) {
            Some(stage) if is_last && !stage.partition_keys().is_empty() => {
                Self::Dealt(Box::new(DealtInput::new(stage, external)?))
            }
            Some(_) | None => {
                Self::InInputOrder(Box::new(SpilledGroup::new(plan, cost, is_last, external)?))
            }
        };
        held.into_iter().try_for_each(|batch| spilled.push(batch))?;
        Ok(spilled)
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        match self {
            Self::InInputOrder(group) => group.push(batch),
            Self::Dealt(input) => input.push(batch),
        }
    }

    /// What it holds of the rows.
    pub fn bytes(&self) -> usize {
        match self {
            Self::InInputOrder(group) => group.bytes(),
            Self::Dealt(input) => input.bytes(),
        }
    }

    pub fn finish(self, plan: &Plan, account: &mut Account) -> Result<Output> {
        match self {
            Self::InInputOrder(group) => group.finish(plan, account),
            Self::Dealt(input) => Ok(Output::PartByPart(Box::new(input.finish(account)?))),
        }
    }
}
