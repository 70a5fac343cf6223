//! Adds nodes to a case, and evaluates each at once, so that later ones can aim at its values.

use arrow_schema::DataType;
use windrow::{Op, Options, Plan};

use crate::generate::Draft;
use crate::model::{Column, Expressions, Key, Node, Table, Term};
use crate::naive::{Answers, Evaluation};

pub(super) struct Builder<'a, 'b> {
    /// Its table has a column for each node, so that frames can be drawn for computed keys.
    pub draft: Draft<'a, 'b>,
    pub expressions: Expressions,
    pub answers: Vec<Answers>,
    pub options: Options,
    /// Whether every literal and every cast must have a spelling in SQL.
    pub is_for_sql: bool,
    /// How deep windows may nest in the next operand.
    pub max_window_depth: usize,
    /// The next operand, if it fits there.
    pub wanted_operand: Option<usize>,
    /// The partition keys and the order keys of each window so far.
    pub known_keys: Vec<[Vec<Key>; 2]>,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(draft: Draft<'a, 'b>, options: Options, is_for_sql: bool) -> Self {
        let inputs = Table { rows: draft.table.rows, columns: Vec::new() };
        Self {
            draft,
            expressions: Expressions { inputs, nodes: Vec::new() },
            answers: Vec::new(),
            options,
            is_for_sql,
            max_window_depth: super::MAX_WINDOW_DEPTH,
            wanted_operand: None,
            known_keys: Vec::new(),
        }
    }

    pub fn type_of(&self, node: usize) -> DataType {
        self.expressions.nodes[node].data_type.clone()
    }

    /// Makes input nodes of the columns that the draft has added to its table.
    pub fn adopt_columns(&mut self) {
        for column in self.draft.table.columns.split_off(self.answers.len()) {
            self.input(column);
        }
    }

    pub fn input(&mut self, column: Column) -> usize {
        let data_type = column.data_type.clone();
        let position = self.expressions.inputs.columns.len();
        self.expressions.inputs.columns.push(column);
        self.add(Term::Input(position), data_type).expect("an input has values")
    }

    /// Adds nothing if the oracle has no answer for the node.
    pub fn add(&mut self, term: Term, data_type: DataType) -> Option<usize> {
        let node = Node { term, data_type };
        let evaluation = Evaluation {
            expressions: &self.expressions,
            options: &self.options,
            table: &self.draft.table,
            answers: &self.answers,
        };
        let (column, answers) =
            evaluation.next(&node, &Vec::from_iter(0..evaluation.table.rows))?;
        self.draft.table.columns.push(column);
        self.answers.push(answers);
        self.expressions.nodes.push(node);
        Some(self.answers.len() - 1)
    }

    /// Takes the result's type from a plan, and panics if that refuses the operands.
    pub fn apply(&mut self, op: Op, operands: &[usize]) -> Option<usize> {
        let exprs = self.expressions.to_exprs();
        let expr = op.apply(operands.iter().map(|&it| exprs[it].clone()));
        let schema = self.expressions.inputs.schema();
        let plan = Plan::from_exprs(schema, &[expr], &self.options).unwrap_or_else(|error| {
            let types = Vec::from_iter(operands.iter().map(|&it| self.type_of(it)));
            panic!("refused {op} of {types:?}: {error}")
        });
        // An operator that changes nothing may pass an input column on with its encoding.
        let data_type = match plan.fields()[0].data_type() {
            DataType::Dictionary(_, values) => values.as_ref().clone(),
            DataType::RunEndEncoded(_, values) => values.data_type().clone(),
            plain => plain.clone(),
        };
        self.add(Term::Apply(op, operands.to_vec()), data_type)
    }
}
