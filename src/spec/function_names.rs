//! Functions by their names in SQL.

use std::fmt;

use super::Function;

impl Function {
    /// The function with this SQL name, in any letter case, or with this name in DuckDB,
    /// Presto, Spark or Hive.
    ///
    /// ```
    /// # use windrow::Function;
    /// assert_eq!(Function::from_name("EVERY"), Some(Function::BoolAnd));
    /// ```
    pub fn from_name(name: &str) -> Option<Self> {
        let is_it = |known: &&str| known.eq_ignore_ascii_case(name);
        Self::all().find(|function| function.signature().names.iter().any(is_it))
    }

    /// Its name in SQL, in lower case.
    pub fn name(self) -> &'static str {
        self.signature().names[0]
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::signature::{Modifiers, Support};

    const REFERENCE: &str = include_str!("../../docs/reference.md");

    /// The names in backticks in a piece of the reference, without their arguments.
    fn names_in(text: &str) -> Vec<&str> {
        text.split('`').skip(1).step_by(2).filter_map(|code| code.split('(').next()).collect()
    }

    #[test]
    fn each_name_means_one_function() {
        for function in Function::all() {
            for name in function.signature().names {
                assert_eq!(Function::from_name(name), Some(function), "{name}");
            }
        }
    }

    #[test]
    fn the_reference_has_a_meaning_for_each_function_and_lists_its_other_names() {
        let tables =
            REFERENCE.split("\n\n").filter(|part| part.starts_with("| Function | Meaning |"));
        let first_cells = tables.flat_map(str::lines).filter_map(|line| line.split('|').nth(1));
        let in_tables: Vec<&str> = first_cells.flat_map(names_in).collect();
        let anywhere = names_in(REFERENCE);
        for function in Function::all() {
            assert!(in_tables.contains(&function.name()), "no row for {function}");
            for name in function.signature().names {
                assert!(anywhere.contains(name), "{name} is not listed");
            }
        }
    }

    #[test]
    fn the_reference_says_which_functions_honor_a_modifier() {
        let check = |modifier: &str, support: fn(Modifiers) -> Support| {
            let start = format!("| `{modifier}` |");
            let row = REFERENCE.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
            let mut listed = names_in(row.split("; no effect").next().unwrap());
            let mut honoring: Vec<&str> = Function::all()
                .filter(|function| support(function.signature().modifiers) == Support::Honored)
                .map(Function::name)
                .collect();
            listed.sort_unstable();
            honoring.sort_unstable();
            assert_eq!(listed, honoring, "{modifier}");
        };
        check("DISTINCT", |modifiers| modifiers.distinct);
        check("IGNORE NULLS", |modifiers| modifiers.ignore_nulls);
        check("ORDER BY", |modifiers| modifiers.order_by);
        check("FROM LAST", |modifiers| modifiers.from_last);
    }
}
