//! The record of the `choice`s that `kcc tune` found fastest.

use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const FORMAT: u64 = 1;

/// For each kernel and schedule, the numbers that its `choice`s take, in the order that they are evaluated.
#[derive(Clone, Debug, Default)]
pub struct Tuning(BTreeMap<String, Vec<i64>>);

fn key(kernel: &str, schedule: Option<&str>) -> String {
    schedule.map_or(kernel.into(), |schedule| format!("{kernel}.{schedule}"))
}

impl Tuning {
    /// Where a source file's record is.
    pub fn path(source: &Path) -> PathBuf {
        source.with_extension("tune.json")
    }

    /// A record that does not exist is empty.
    pub fn read(path: &Path) -> Result<Tuning, String> {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Tuning::default()),
            read => read.map_err(|error| format!("cannot read {}: {error}", path.display()))?,
        };
        let record = serde_json::from_slice::<Value>(&bytes).ok().filter(|record| record["format"] == FORMAT);
        let choices = record.and_then(|record| serde_json::from_value(record["choices"].clone()).ok());
        choices
            .map(Tuning)
            .ok_or_else(|| format!("{} is not a tuning record of format {FORMAT}", path.display()))
    }

    pub fn get(&self, kernel: &str, schedule: Option<&str>) -> Vec<i64> {
        self.0.get(&key(kernel, schedule)).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, kernel: &str, schedule: Option<&str>, picks: Vec<i64>) {
        self.0.insert(key(kernel, schedule), picks);
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", json!({ "format": FORMAT, "choices": self.0 }))
    }
}
