//! The vector files as types. `tests/vectors/README.md` describes every field.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rillgate_core::NEVER;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Nanoseconds, or [`NEVER`].
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(try_from = "String")]
pub struct Time(pub u64);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "never" {
            return Ok(Self(NEVER));
        }
        let (seconds, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let nanoseconds = format!("{seconds}{fraction:0<9}").parse().ok();
        nanoseconds.filter(|_| fraction.len() <= 9).map(Self).ok_or(format!("bad time {text:?}"))
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        Self::from_nanos(time.0)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub rate: String,
    pub algorithm: Option<String>,
    pub burst: Option<u64>,
    pub start_empty: bool,
    pub buckets: Option<u32>,
    pub queue: Option<u64>,
    pub warmup: Option<Time>,
    pub cold_factor: Option<f64>,
    pub max_keys: Option<usize>,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Try,
    Decide,
    Peek,
    Charge,
    Reserve,
    Settle,
    Pause,
    PauseAll,
    Reset,
    Clear,
    SetRate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// The file and line that it came from.
    #[serde(skip)]
    pub source: String,
    pub at: Time,
    #[serde(rename = "do")]
    pub action: Action,

    pub key: Option<String>,
    pub cost: Option<u64>,
    pub max_wait: Option<Time>,
    #[serde(rename = "as")]
    pub name: Option<String>,
    pub of: String,
    #[serde(rename = "for")]
    pub length: Time,
    pub rate: String,
    pub burst: Option<u64>,

    pub times: Option<u64>,
    pub every: Time,
    pub numbered: bool,

    pub admitted: Option<u64>,
    pub allowed: Option<bool>,
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    pub retry_after: Option<Time>,
    pub reset_after: Option<Time>,
    pub wait: Option<Time>,
    pub part: Option<usize>,
    pub tolerance: Time,
    pub error: Option<String>,
}

impl Step {
    pub fn cost(&self) -> u64 {
        self.cost.unwrap_or(1)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    pub configs: Vec<Config>,
    pub steps: Vec<Step>,
}

/// One line of a file, and where it is.
pub struct Line {
    pub source: String,
    pub value: Value,
}

impl Line {
    pub fn parse<T: DeserializeOwned>(&self) -> T {
        T::deserialize(&self.value).unwrap_or_else(|error| panic!("{}: {error}", self.source))
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("vectors")
}

/// The vector files in `folder`, as paths for [`lines`].
pub fn files(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<_> =
        names.filter(|name| name.ends_with(".jsonl")).map(|it| format!("{folder}/{it}")).collect();
    assert!(!files.is_empty(), "{folder} has no vectors");
    files.sort();
    files
}

pub fn lines(file: &str) -> Vec<Line> {
    let line = |(text, number)| {
        let source = format!("{file}:{number}");
        let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{source}: {error}"));
        Line { source, value }
    };
    fs::read_to_string(root().join(file)).unwrap().lines().zip(1..).map(line).collect()
}

/// Every case in the folder `cases`.
pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for line in files("cases").iter().flat_map(|file| lines(file)) {
        if let Some(name) = line.value["case"].as_str() {
            cases.push(Case { name: name.to_owned(), ..Case::default() });
            continue;
        }
        let case = cases.last_mut().expect("a file starts with a case");
        if line.value.get("do").is_some() {
            case.steps.push(Step { source: line.source.clone(), ..line.parse() });
        } else {
            assert!(case.steps.is_empty(), "{}: a limiter after a step", line.source);
            case.configs.push(line.parse());
        }
    }
    for case in &cases {
        assert!(!case.configs.is_empty() && !case.steps.is_empty(), "{:?} is empty", case.name);
    }
    cases
}
