//! The schema that `--schema FILE` names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tailrace::arrow_schema::SchemaRef;
use tailrace::frontend::{SchemaRecord, as_template, checked_schema};
use tailrace::{ReadOptions, Result, Source};

use crate::input;
use crate::report::usage;

/// Enough for the first key of any JSON that is laid out in the usual ways.
const HEAD_BYTES: u64 = 256;

/// `path` is what `schema --json` printed, or else any input, which is read with `options`.
pub(crate) fn read(path: &Path, options: ReadOptions) -> Result<SchemaRef> {
    let described =
        |cause: &dyn std::fmt::Display| usage(format_args!("--schema {}: {cause}", path.display()));
    let schema = match contents(path).map_err(|cause| described(&cause))? {
        Some(json) if is_record(&json) => {
            let record = serde_json::from_slice::<SchemaRecord>(&json);
            let schema = record.map_err(|cause| described(&cause))?.to_schema();
            schema.map_err(|cause| described(&cause))?.into()
        }
        Some(piped) => checked_schema(Source::from(piped), options)?,
        None => checked_schema(input::joined(&[path.into()])?, options)?,
    };
    Ok(as_template(schema))
}

/// All of a file that is a record, or of a pipe, which cannot be opened again.
fn contents(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let is_json_lines = path
        .extension()
        .is_some_and(|it| it == "jsonl" || it == "ndjson");
    // It may be a URL or a glob.
    let found = path.metadata().ok();
    let Some(found) = found.filter(|it| !it.is_dir() && !is_json_lines) else {
        return Ok(None);
    };
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    if found.is_file() && !is_record(&bytes) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes).map(|_| Some(bytes))
}

fn is_record(bytes: &[u8]) -> bool {
    let start = br#"{"fields":["#;
    let marks = bytes.iter().filter(|byte| !byte.is_ascii_whitespace());
    marks.take(start.len()).eq(start)
}
