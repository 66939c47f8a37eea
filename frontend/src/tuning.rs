//! The record of the `choice`s, and of the automatic schedule's sizes, that `kcc tune` found fastest.

use crate::Parameters;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const FORMAT: u64 = 1;

/// What is recorded for one source file.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// For each kernel and schedule, the numbers that its `choice`s take, in the order that they are evaluated.
    choices: BTreeMap<String, Vec<i64>>,
    /// For each kernel.
    parameters: BTreeMap<String, Parameters>,
}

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
        let parts = |record: Value| {
            let parameters: Option<_> = serde_json::from_value(record["parameters"].clone()).ok()?;
            let choices = serde_json::from_value(record["choices"].clone()).ok()?;
            Some(Tuning { choices, parameters: parameters.unwrap_or_default() })
        };
        record
            .and_then(parts)
            .ok_or_else(|| format!("{} is not a tuning record of format {FORMAT}", path.display()))
    }

    pub fn get(&self, kernel: &str, schedule: Option<&str>) -> Vec<i64> {
        self.choices.get(&key(kernel, schedule)).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, kernel: &str, schedule: Option<&str>, picks: Vec<i64>) {
        self.choices.insert(key(kernel, schedule), picks);
    }

    pub fn parameters(&self, kernel: &str) -> Parameters {
        self.parameters.get(kernel).cloned().unwrap_or_default()
    }

    pub fn set_parameters(&mut self, kernel: &str, parameters: Parameters) {
        self.parameters.insert(kernel.into(), parameters);
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", json!({ "format": FORMAT, "choices": self.choices, "parameters": self.parameters }))
    }
}
