//! Types for columns that come as text: those of CSV, and the keys in folders' names.
//!
//! A survey sees all values first. Each use of a column then gets the reading that it needs, so that
//! what one window does with a column changes nothing for another.

mod column_stats;
mod dates;
mod decide;
mod folder_key;
mod lookalikes;
mod meetings;
mod numbers;
mod plan;
mod precision;
mod reading;
mod spelling;
mod survey;
mod twins;

pub use column_stats::Place;
pub use numbers::has_decimal_comma;
pub use plan::{Casts, Plan, Surveyed};
pub use reading::Column;
pub use spelling::{Family, family_of};
pub use survey::Survey;
