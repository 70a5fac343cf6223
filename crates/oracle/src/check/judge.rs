//! Holds a plan's answers against the oracle's.

use arrow_array::ArrayRef;
use fastrand::Rng;
use windrow::{Error, ErrorKind, Plan};

use super::window_judge::WindowJudge;
use crate::Case;
use crate::naive::Oracle;

pub(super) struct Judge<'a> {
    pub case: &'a Case,
    pub windows: Vec<WindowJudge<'a>>,
    pub rng: Rng,
}

impl<'a> Judge<'a> {
    pub fn new(case: &'a Case) -> Self {
        let mut rng = Rng::with_seed(case.seed);
        let mut windows: Vec<WindowJudge> = Vec::new();
        for (index, query) in case.queries.iter().enumerate() {
            let known = windows.iter().find_map(|window| window.oracle.for_same_keys(query));
            let oracle = known.unwrap_or_else(|| Oracle::new(&case.table, query, &case.options));
            windows.push(WindowJudge::of_rows(format!("w{index}"), oracle, &mut rng));
        }
        Self { case, windows, rng }
    }

    /// The plan, unless it is rightly refused.
    pub fn plan(&self) -> Option<Plan> {
        let case = self.case;
        let refused = self.windows.iter().find(|window| window.oracle.is_refused());
        match (Plan::new(case.table.schema(), &case.windows(), &case.options), refused) {
            (Ok(plan), None) => {
                let types = self.windows.iter().map(|window| &window.oracle.result_type);
                let planned = plan.fields().iter().map(|field| field.data_type());
                assert_eq!(planned.collect::<Vec<_>>(), types.collect::<Vec<_>>(), "result types");
                return Some(plan);
            }
            (Ok(_), Some(window)) => panic!("{} should have been refused", window.name),
            (Err(error), None) => panic!("refused: {error}"),
            (Err(error), Some(window)) => {
                assert_eq!(error.kind(), ErrorKind::InvalidWindow, "{error}");
                assert_eq!(error.window(), Some(window.name.as_str()), "{error}");
            }
        }
        None
    }

    /// Checks one array a window, which hold the results of these rows.
    pub fn columns(&mut self, how: &str, plan: &Plan, rows: &[usize], columns: &[ArrayRef]) {
        assert_eq!(columns.len(), self.windows.len(), "{how}: the number of columns");
        for ((window, column), field) in self.windows.iter_mut().zip(columns).zip(plan.fields()) {
            assert!(field.is_nullable() || column.null_count() == 0, "{how}: nulls in {field}");
            window.column(how, rows, column);
        }
    }

    pub fn error(&self, how: &str, error: &Error) {
        let window = self.windows.iter().find(|window| error.window() == Some(&window.name));
        window
            .unwrap_or_else(|| panic!("{how}: the error names no window: {error}"))
            .error(how, error);
    }
}
