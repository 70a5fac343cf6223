//! The session's settings.

use std::any::Any;

use datafusion::common::config_namespace;
use datafusion::config::{
    ConfigEntry, ConfigExtension, ConfigField, ConfigOptions, ExtensionOptions, Visit,
};
use datafusion::error::Result;

config_namespace! {
    /// The settings that `SET windrow.NAME = VALUE` changes.
    ///
    /// [`with_windrow`](crate::WithWindrow::with_windrow) adds them to a session that has none.
    pub struct WindrowConfig {
        /// Whether windows run on windrow at all.
        pub(crate) enabled: bool, default = true
        /// Whether a node groups and sorts its own rows. If not, a SortExec feeds it.
        pub(crate) sort: bool, default = true
        /// Whether one partition of sorted input is read as it is, not split and shuffled.
        pub(crate) stream_sorted: bool, default = true
        /// Whether a filter on a rank drops rows before the shuffle.
        pub(crate) top_n: bool, default = true
        /// Whether a node is split, so that a refused call takes no other call with it.
        pub(crate) split: bool, default = true
        /// Whether rows that outgrow the memory pool go to disk. If not, the query fails.
        pub(crate) spill: bool, default = true
        /// The most threads that a session's nodes share. 0 means its target partitions.
        pub(crate) threads: usize, default = 0
    }
}

impl WindrowConfig {
    pub(crate) fn of(options: &ConfigOptions) -> Self {
        options.extensions.get().cloned().unwrap_or_default()
    }
}

impl ConfigExtension for WindrowConfig {
    const PREFIX: &'static str = "windrow";
}

// `extensions_options!` lists keys without their prefix, so that neither SHOW nor Ballista finds them.
impl ExtensionOptions for WindrowConfig {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        ConfigField::set(self, key, value)
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let mut entries = Entries(Vec::new());
        self.visit(&mut entries, Self::PREFIX, "");
        entries.0
    }
}

struct Entries(Vec<ConfigEntry>);

impl Visit for Entries {
    fn some<V: std::fmt::Display>(&mut self, key: &str, value: V, description: &'static str) {
        self.0.push(ConfigEntry { key: key.into(), value: Some(value.to_string()), description });
    }

    fn none(&mut self, key: &str, description: &'static str) {
        self.0.push(ConfigEntry { key: key.into(), value: None, description });
    }
}
