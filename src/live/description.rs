//! A plan as text, by which a saved state tells whether it is given the plan that made it.
//!
//! The text is a part of the stored format. What an expression or an option of an earlier release gives
//! here must never change, and a new option is written only where it isn't the default.

use crate::plan::Plan;
use crate::spec::Options;

pub fn describe(plan: &Plan) -> String {
    let mut lines = vec![describe_options(plan.options())];
    #[cfg(feature = "expr")]
    if let Some(projections) = &plan.projections {
        lines.extend(expressions::describe(projections));
        return lines.join("\n");
    }
    lines.extend(plan.windows().iter().map(ToString::to_string));
    lines.join("\n")
}

/// Those that change results.
fn describe_options(options: &Options) -> String {
    let Options {
        null_order,
        float_order,
        interval_order,
        rank_type,
        unsigned_sum,
        float32_sum,
        decimal_sum,
        decimal_avg,
        decimal_rounding,
        integer_overflow,
        decimal_overflow,
        population_variance,
        population_skewness,
        population_kurtosis,
        fill_extrapolates,
        negative_offsets,
        calendar_days,
        hours_carry_to_days,
        nan_least_in_max,
        integer_division,
        computed_nan_as_null,
        parallel: _,
        huge_pages: _,
        block_rows: _,
        forced_strategy: _,
        forced_arrangement: _,
        max_threads: _,
        weak_hash: _,
    } = *options;
    let flags = [
        unsigned_sum,
        float32_sum,
        population_variance,
        population_skewness,
        population_kurtosis,
        fill_extrapolates,
        negative_offsets,
        calendar_days,
        hours_carry_to_days,
        nan_least_in_max,
        integer_division,
        computed_nan_as_null,
    ];
    let flags = String::from_iter(flags.map(|is_set| if is_set { '1' } else { '0' }));
    format!(
        "options {null_order:?} {float_order:?} {interval_order:?} {rank_type:?} {decimal_sum:?} \
         {decimal_avg:?} {decimal_rounding:?} {integer_overflow:?} {decimal_overflow:?} {flags}"
    )
}

#[cfg(feature = "expr")]
mod expressions {
    use std::collections::HashMap;

    use crate::plan::{Projections, RowFilters};
    use crate::spec::{Arg, Column, Expr, ExprKind, type_name};

    /// A line for each distinct subexpression, since shared ones could double a tree's text at each level.
    #[derive(Default)]
    struct Lines {
        lines: Vec<String>,
        numbers: HashMap<String, usize>,
        /// Each entry keeps its expression alive, and with that its address.
        by_address: HashMap<usize, (Expr, usize)>,
    }

    impl Lines {
        /// The name that stands for it in later lines.
        fn add(&mut self, expr: &Expr) -> String {
            let address = std::ptr::from_ref(expr.kind()).addr();
            if let Some((_, number)) = self.by_address.get(&address) {
                return format!("e{number}");
            }
            let text = self.text(expr);
            let count = self.numbers.len();
            let number = *self.numbers.entry(text.clone()).or_insert(count);
            self.lines.extend((number == count).then(|| format!("e{number} = {text}")));
            self.by_address.insert(address, (expr.clone(), number));
            format!("e{number}")
        }

        fn text(&mut self, expr: &Expr) -> String {
            match expr.kind() {
                ExprKind::Leaf(Arg::Column(column)) => column.to_string(),
                ExprKind::Leaf(leaf @ Arg::Literal(value)) => {
                    format!("{} {leaf}", type_name(value.data_type()))
                }
                ExprKind::Window(window) => {
                    let named = window.map_operands(&mut |arg, _| {
                        Ok(Column::from(self.add(&arg.clone().into())).into())
                    });
                    named.map_or_else(|_| String::new(), |window| window.to_string())
                }
                ExprKind::Apply(op, operands) => {
                    format!(
                        "{op}({})",
                        Vec::from_iter(operands.iter().map(|it| self.add(it))).join(", ")
                    )
                }
                ExprKind::Cast { value, to, .. } => {
                    format!("CAST({} AS {})", self.add(value), type_name(to))
                }
                ExprKind::TooDeep => String::new(),
            }
        }
    }

    pub fn describe(projections: &Projections) -> Vec<String> {
        let RowFilters { filter, rank_filter, qualify } = &projections.filters;
        let mut lines = Lines::default();
        let results = Vec::from_iter(projections.exprs.iter().map(|expr| lines.add(expr)));
        let mut clauses = vec![format!("SELECT {}", results.join(", "))];
        clauses.extend(filter.iter().map(|expr| format!("WHERE {}", lines.add(expr))));
        clauses.extend(rank_filter.iter().map(|(rank, ranks)| {
            format!("QUALIFY {} BETWEEN {} AND {}", lines.add(rank), ranks.start(), ranks.end())
        }));
        clauses.extend(qualify.iter().map(|expr| format!("QUALIFY {}", lines.add(expr))));
        [lines.lines, clauses].concat()
    }
}
