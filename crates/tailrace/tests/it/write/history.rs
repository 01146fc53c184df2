//! Processes that append to, replace, compact and read one directory, and a check of what they saw.
//!
//! Each write has rows of its own, whose ids tell which write and which of its files they are from.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tailrace::blocking::{Reader, Writer};
use tailrace::{IfExists, ReadOptions, Result, WriteOptions};

use crate::support::process::this_test_again;
use crate::support::read;
use crate::support::tables::{ids, rows, schema};

const PLAN_VARIABLE: &str = "TAILRACE_TEST_PLAN";
const FILE_ROWS: i64 = 2;
const WRITE_ROWS: i64 = 2 * FILE_ROWS;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Append,
    Replace,
    Compact,
    Read,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    number: i64,
    pub action: Action,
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
}

impl Step {
    pub fn new(number: i64, action: Action) -> Self {
        Self {
            number,
            action,
            start: None,
            listed: None,
            end: None,
            error: None,
            ids: Vec::new(),
        }
    }

    /// `report` hears of its start, so that a step whose process is killed is known.
    pub fn run(mut self, place: &Place, report: impl Fn(&Self)) -> Self {
        self.start = Some(SystemTime::now());
        report(&self);
        self.error = self.act(place).err().map(|error| error.to_string());
        self.end = Some(SystemTime::now());
        report(&self);
        self
    }

    fn act(
        &mut self,
        Place {
            url,
            reading,
            writing,
        }: &Place,
    ) -> Result<()> {
        let if_exists = match self.action {
            Action::Read => {
                self.ids = ids(&read(url, reading.clone())?.1);
                return Ok(());
            }
            Action::Compact => {
                let mut reader = Reader::open(url, reading.clone())?;
                let options = writing
                    .clone()
                    .if_exists(IfExists::Replace)
                    .max_file_rows(3);
                let mut writer = Writer::create(url, schema(), options.input(&reader))?;
                reader.try_for_each(|batch| writer.write(batch?))?;
                return writer.finish().map(drop);
            }
            Action::Append => IfExists::Append,
            Action::Replace => IfExists::Replace,
        };
        let options = writing.clone().if_exists(if_exists);
        let mut writer = Writer::create(url, schema(), options.max_file_rows(FILE_ROWS as u64))?;
        let outcome = writer.write(rows(self.own_ids())).and_then(|()| {
            writer.roll()?;
            self.listed = Some(SystemTime::now());
            writer.finish()
        });
        // The abort waits for a commit that is under way, which the summary then includes.
        let _ = writer.abort();
        self.ids = self
            .own_ids()
            .take(writer.summary().rows as usize)
            .collect();
        outcome.map(drop)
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

/// Runs the calling test again in `processes` processes, each with `steps` random steps. There,
/// [`planned`] gives `argument` and the steps.
pub fn start(seed: u64, processes: i64, steps: i64, argument: &str) -> Vec<Child> {
    use Action::*;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut start = |process| {
        let numbers = 1 + process * steps..=(process + 1) * steps;
        let mut action = || {
            rng.choice([Append, Append, Replace, Compact, Read, Read])
                .unwrap()
        };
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
        assert!(output.status.code().is_none_or(|code| code == 0));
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
        .filter(|step| step.action == Action::Read && step.has_succeeded());
    let ever_seen: BTreeSet<_> = reads.clone().flat_map(|read| &read.ids).collect();
    // One that was cut short may have been completed by another writer.
    let replacements: Vec<_> = steps
        .iter()
        .filter(|step| step.action == Action::Replace)
        .filter(|step| step.has_succeeded() || step.own_ids().any(|id| ever_seen.contains(&id)))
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
    let shown = replacements.iter().map(|step| seen_of(step));
    if !matches!(
        Vec::from_iter(shown.filter(|count| *count > 0))[..],
        [] | [WRITE_ROWS]
    ) {
        return Some("it is not one whole replacement".into());
    }
    for step in steps.iter().filter(|step| step.action != Action::Read) {
        let mut others = replacements.iter().filter(|it| it.number != step.number);
        let may_be_replaced = others.clone().any(|it| {
            it.listed.is_none_or(|listed| step.start < Some(listed)) && !read.ends_before(it)
        });
        let is_replaced =
            others.any(|it| it.has_succeeded() && step.ends_before(it) && it.ends_before(read));
        let is_owed = step.ends_before(read) && !may_be_replaced;
        if is_owed && !step.ids.iter().all(|id| seen.contains(id)) {
            return Some(format!("rows of step {} are lost", step.number));
        }
        if is_replaced && seen_of(step) > 0 {
            return Some(format!(
                "rows of step {} outlived a replacement",
                step.number
            ));
        }
        if seen_of(step) % FILE_ROWS != 0 {
            return Some(format!("part of a file of step {} is there", step.number));
        }
    }
    None
}

#[test]
fn the_check_finds_each_kind_of_fault() {
    use Action::*;
    let fault_in = |read_ids: &[i64]| {
        let steps = [Replace, Replace, Append, Read].into_iter().zip(0..);
        let steps = steps.map(|(action, number)| {
            let at = |tick| Some(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(tick));
            let mut step = Step::new(number, action);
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
    assert_eq!(fault_in(&[4, 5, 6, 7, 8, 9, 10, 11]), "");
    assert!(fault_in(&[4, 5, 6, 7, 8, 9, 10, 11, 11]).contains("twice"));
    assert!(fault_in(&[0, 1, 6, 7, 8, 9, 10, 11]).contains("whole"));
    assert!(fault_in(&[4, 5, 6, 7, 8, 9]).contains("lost"));
    assert!(fault_in(&[0, 1, 2, 3, 8, 9, 10, 11]).contains("outlived"));
}
