//! Public files from other implementations, in the directory that `TAILRACE_CORPUS` names.
//! `scripts/corpus_manifest.py` says what it holds, and writes its manifest.

use std::path::PathBuf;

pub struct CorpusFile {
    pub path: PathBuf,
    pub rows: Option<u64>,
    /// `pyarrow`, `fastavro`, `duckdb` or `none`.
    pub oracle: String,
}

pub fn corpus_directory() -> PathBuf {
    let directory = std::env::var_os("TAILRACE_CORPUS").map(PathBuf::from);
    directory.expect("set TAILRACE_CORPUS, or pass `--skip corpus`")
}

/// The files of a format, as the manifest names it. Panics if there are none.
///
/// A test that calls this needs `corpus` in its path, by which `scripts/test` skips it.
pub fn corpus(format: &str) -> Vec<CorpusFile> {
    let directory = corpus_directory();
    let manifest = std::fs::read_to_string(directory.join("MANIFEST.tsv")).unwrap();
    let lines = manifest
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>());
    let files: Vec<_> = lines
        .filter(|cells| cells[1] == format)
        .map(|cells| CorpusFile {
            path: directory.join(cells[0]),
            rows: cells[2].parse().ok(),
            oracle: cells[4].into(),
        })
        .collect();
    assert!(!files.is_empty(), "the corpus has no {format} file");
    files
}

/// Like [`corpus`], but empty if no corpus is set. For a test that has files of its own too.
pub fn corpus_if_set(format: &str) -> Vec<CorpusFile> {
    if std::env::var_os("TAILRACE_CORPUS").is_none() {
        super::say_skipped(&format!("the {format} corpus: TAILRACE_CORPUS is not set"));
        return Vec::new();
    }
    corpus(format)
}
