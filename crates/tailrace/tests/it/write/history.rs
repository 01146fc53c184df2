//! Processes that append to, replace, compact and read one directory, and a check of what they saw.
//!
//! Each write has rows of its own, whose ids tell which write and which of its files they are from.
//! In a partitioned directory, its two files go to two of three partitions.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::SystemTime;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use serde::{Deserialize, Serialize};
use tailrace::blocking::{Reader, Writer};
use tailrace::{IfExists, ReadOptions, Result, WriteOptions};

use crate::support::process::this_test_again;
use crate::support::read;
use crate::support::tables::{ids, rows, schema};

use Action::*;

const PLAN_VARIABLE: &str = "TAILRACE_TEST_PLAN";
const FILE_ROWS: i64 = 2;
const WRITE_ROWS: i64 = 2 * FILE_ROWS;
const PARTITIONS: i64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Append,
    Replace,
    Compact,
    Read,
    ReplacePartitions,
    /// Of one partition, which a filter chooses.
    CompactOne,
    /// Of one partition, by a filter, by its directory or by a glob.
    ReadOne,
}

impl Action {
    pub const FLAT: &[Self] = &[Append, Append, Replace, Compact, Read, Read];
    pub const PARTITIONED: &[Self] = &[
        Append,
        Append,
        Replace,
        ReplacePartitions,
        ReplacePartitions,
        Compact,
        CompactOne,
        Read,
        Read,
        ReadOne,
    ];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    number: i64,
    pub action: Action,
    is_partitioned: bool,
    start: Option<SystemTime>,
    /// When a replacement had certainly chosen the files to delete.
    listed: Option<SystemTime>,
    /// There is none if its process was killed.
    end: Option<SystemTime>,
    pub error: Option<String>,
    /// The rows that were read, or that the writer said it had committed.
    ids: Vec<i64>,
}

/// Where the steps act.
pub struct Place {
    pub url: String,
    pub reading: ReadOptions,
    pub writing: WriteOptions,
    pub is_partitioned: bool,
}

fn partition_of(id: i64) -> i64 {
    (id / WRITE_ROWS + id % WRITE_ROWS / FILE_ROWS) % PARTITIONS
}

impl Step {
    pub fn new(number: i64, action: Action) -> Self {
        Self {
            number,
            action,
            is_partitioned: false,
            start: None,
            listed: None,
            end: None,
            error: None,
            ids: Vec::new(),
        }
    }

    /// `report` hears of its start, so that a step whose process is killed is known.
    pub fn run(mut self, place: &Place, report: impl Fn(&Self)) -> Self {
        self.is_partitioned = place.is_partitioned;
        self.start = Some(SystemTime::now());
        report(&self);
        self.error = self.act(place).err().map(|error| error.to_string());
        self.end = Some(SystemTime::now());
        report(&self);
        self
    }

    fn act(&mut self, place: &Place) -> Result<()> {
        let Place { url, reading, .. } = place;
        let keys = self.is_partitioned.then_some("key");
        let writing = place.writing.clone().partition_by(keys);
        let key = self.number.rem_euclid(PARTITIONS);
        let one = reading.clone().filter(format!("key = {key}").parse()?);
        let if_exists = match self.action {
            Read | ReadOne => {
                let (_, batches) = match (self.action, self.number / PARTITIONS % 3) {
                    (Read, _) => read(url, reading.clone()),
                    (_, 0) => read(url, one),
                    (_, 1) => read(format!("{url}key={key}/"), reading.clone()),
                    _ => read(format!("{url}key={key}/*.parquet"), reading.clone()),
                }?;
                self.ids = ids(&batches);
                return Ok(());
            }
            Compact | CompactOne => {
                let (reading, if_exists) = match self.action {
                    Compact => (reading.clone(), IfExists::Replace),
                    _ => (one, IfExists::ReplacePartitions),
                };
                let mut reader = Reader::open(url, reading)?;
                let options = writing.if_exists(if_exists).max_file_rows(3);
                let schema = if self.is_partitioned {
                    reader.schema()
                } else {
                    schema()
                };
                let mut writer = Writer::create(url, schema, options.input(&reader))?;
                reader.try_for_each(|batch| writer.write(batch?))?;
                return writer.finish().map(drop);
            }
            Append => IfExists::Append,
            Replace => IfExists::Replace,
            ReplacePartitions => IfExists::ReplacePartitions,
        };
        let batch = self.own_rows();
        let options = writing.if_exists(if_exists).max_file_rows(FILE_ROWS as u64);
        let mut writer = Writer::create(url, batch.schema(), options)?;
        let outcome = writer.write(batch).and_then(|()| {
            if !self.is_partitioned {
                writer.roll()?;
                self.listed = Some(SystemTime::now());
            }
            writer.finish()
        });
        self.listed.get_or_insert_with(SystemTime::now);
        // The abort waits for a commit that is under way, which the summary then includes.
        let _ = writer.abort();
        self.ids = self
            .own_ids()
            .take(writer.summary().rows as usize)
            .collect();
        outcome.map(drop)
    }

    fn own_rows(&self) -> RecordBatch {
        let batch = rows(self.own_ids());
        if !self.is_partitioned {
            return batch;
        }
        let keys = Int64Array::from_iter_values(self.own_ids().map(partition_of));
        let columns = [
            ("id", batch["id"].clone()),
            ("key", Arc::new(keys) as ArrayRef),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    }

    /// Whether it reads or replaces the place where the row `id` lies.
    fn covers(&self, id: i64) -> bool {
        match self.action {
            ReadOne => partition_of(id) == self.number.rem_euclid(PARTITIONS),
            ReplacePartitions => self
                .own_ids()
                .any(|own| partition_of(own) == partition_of(id)),
            _ => true,
        }
    }

    fn own_ids(&self) -> std::ops::Range<i64> {
        self.number * WRITE_ROWS..(self.number + 1) * WRITE_ROWS
    }

    pub fn has_succeeded(&self) -> bool {
        self.end.is_some() && self.error.is_none()
    }

    fn ends_before(&self, other: &Self) -> bool {
        self.end.is_some() && self.end < other.start
    }
}

/// Runs the calling test again in `processes` processes, each with `steps` random `actions`. There,
/// [`planned`] gives `argument` and the steps.
pub fn start(
    seed: u64,
    processes: i64,
    steps: i64,
    actions: &[Action],
    argument: &str,
) -> Vec<Child> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut start = |process| {
        let numbers = 1 + process * steps..=(process + 1) * steps;
        let mut action = || *rng.choice(actions).unwrap();
        let plan: Vec<_> = numbers.map(|number| Step::new(number, action())).collect();
        let plan = serde_json::to_string(&(argument, plan)).unwrap();
        let mut command = this_test_again();
        command
            .env(PLAN_VARIABLE, plan)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    (0..processes).map(&mut start).collect()
}

/// In a process from [`start`], runs its steps and returns `true`.
pub fn planned(place: impl FnOnce(&str) -> Place) -> bool {
    let Ok(plan) = std::env::var(PLAN_VARIABLE) else {
        return false;
    };
    let (argument, steps): (String, Vec<Step>) = serde_json::from_str(&plan).unwrap();
    let place = place(&argument);
    for step in steps {
        step.run(&place, |step| {
            println!("\n{}", serde_json::to_string(step).unwrap())
        });
    }
    true
}

/// Waits for the processes, and gives their steps.
pub fn collect(processes: Vec<Child>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for process in processes {
        let output = process.wait_with_output().unwrap();
        let killed = cfg!(windows).then_some(1);
        assert!(output.status.success() || output.status.code() == killed);
        let printed = String::from_utf8(output.stdout).unwrap();
        for step in printed.lines().flat_map(serde_json::from_str::<Step>) {
            steps.pop_if(|started| started.number == step.number);
            steps.push(step);
        }
    }
    steps
}

/// The first thing that a successful read got wrong.
pub fn fault(steps: &[Step]) -> Option<String> {
    let reads = steps
        .iter()
        .filter(|step| matches!(step.action, Read | ReadOne) && step.has_succeeded());
    let ever_seen: BTreeSet<_> = reads.clone().flat_map(|read| &read.ids).collect();
    // One that was cut short may have been completed by another writer.
    let replacements: Vec<_> = steps
        .iter()
        .filter(|step| matches!(step.action, Replace | ReplacePartitions))
        .filter(|step| {
            // It may have emptied one partition, and its own two may have been replaced unseen.
            let is_in_doubt = step.is_partitioned && step.action == Replace && step.end.is_none();
            is_in_doubt || step.has_succeeded() || step.own_ids().any(|id| ever_seen.contains(&id))
        })
        .collect();
    let mut faults = reads.filter_map(|read| {
        let fault = fault_of(read, steps, &replacements)?;
        Some(format!("step {} read {:?}: {fault}", read.number, read.ids))
    });
    faults.next()
}

fn fault_of(read: &Step, steps: &[Step], replacements: &[&Step]) -> Option<String> {
    let seen: BTreeSet<_> = read.ids.iter().copied().collect();
    let seen_of = |step: &Step| seen.range(step.own_ids()).count() as i64;
    if seen.len() < read.ids.len() {
        return Some("a row is there twice".into());
    }
    let writes = steps
        .iter()
        .filter(|it| matches!(it.action, Append | Replace | ReplacePartitions));
    for step in writes {
        let number = step.number;
        let is_refused = step
            .error
            .as_ref()
            .is_some_and(|it| !it.contains("unfinished"));
        if step.is_partitioned && is_refused && seen_of(step) > 0 {
            return Some(format!("step {number} failed, and its rows are there"));
        }
        for id in step.own_ids().filter(|id| read.covers(*id)) {
            let others = replacements.iter().filter(|it| it.number != number);
            let mut others = others.filter(|it| it.covers(id));
            let may_replace = |it: &&&Step| {
                it.listed.is_none_or(|listed| step.start < Some(listed)) && !read.ends_before(it)
            };
            let mut rivals = others.clone().filter(may_replace);
            let is_mixed = if seen.contains(&id) {
                // Whichever of two replacements came later has removed some row of the other's.
                let has_escaped = |it: &&Step| seen.range(it.own_ids()).any(|id| step.covers(*id));
                step.action != Append && others.clone().any(has_escaped)
            } else {
                // Only a replacement of this partition and not of the other can have split the write.
                let is_whole = step.is_partitioned || step.action != Append;
                let splits = |it: &&Step| !seen.range(step.own_ids()).any(|id| it.covers(*id));
                is_whole && seen_of(step) > 0 && !rivals.clone().any(splits)
            };
            if is_mixed {
                return Some(format!("step {number} is not there whole, or not alone"));
            }
            let is_owed =
                step.ends_before(read) && step.ids.contains(&id) && rivals.next().is_none();
            if is_owed && !seen.contains(&id) {
                return Some(format!("rows of step {number} are lost"));
            }
            let is_replaced =
                others.any(|it| it.has_succeeded() && step.ends_before(it) && it.ends_before(read));
            if is_replaced && seen.contains(&id) {
                return Some(format!("rows of step {number} outlived a replacement"));
            }
        }
        if seen_of(step) % FILE_ROWS != 0 {
            return Some(format!("part of a file of step {number} is there"));
        }
    }
    None
}

#[test]
fn the_check_finds_each_kind_of_fault() {
    let fault_after = |second: Action, read_ids: &[i64]| {
        let steps = [Replace, second, Append, Read].into_iter().zip(0..);
        let steps = steps.map(|(action, number)| {
            let at = |tick| Some(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(tick));
            let mut step = Step::new(number, action);
            step.is_partitioned = second == ReplacePartitions;
            let first = 3 * number as u64;
            (step.start, step.listed, step.end) = (at(first), at(first + 1), at(first + 2));
            step.ids = if action == Read {
                read_ids.to_vec()
            } else {
                step.own_ids().collect()
            };
            step
        });
        fault(&Vec::from_iter(steps)).unwrap_or_default()
    };
    let fault_in = |read_ids: &[i64]| fault_after(Replace, read_ids);
    assert_eq!(fault_in(&[4, 5, 6, 7, 8, 9, 10, 11]), "");
    assert!(fault_in(&[4, 5, 6, 7, 8, 9, 10, 11, 11]).contains("twice"));
    assert!(fault_in(&[0, 1, 6, 7, 8, 9, 10, 11]).contains("whole"));
    assert!(fault_in(&[4, 5, 6, 7, 8, 9]).contains("lost"));
    assert!(fault_in(&[0, 1, 2, 3, 8, 9, 10, 11]).contains("outlived"));
    let fault_in = |read_ids: &[i64]| fault_after(ReplacePartitions, read_ids);
    assert_eq!(fault_in(&[0, 1, 4, 5, 6, 7, 8, 9, 10, 11]), "");
    assert!(fault_in(&[4, 5, 6, 7, 8, 9, 10, 11]).contains("lost"));
    assert!(fault_in(&[0, 1, 4, 5, 6, 7, 8, 9]).contains("whole"));
    assert!(fault_in(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]).contains("alone"));
}
