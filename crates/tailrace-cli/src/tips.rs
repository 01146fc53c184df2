//! Tips for flags that other programs have, where the nearest spelling would mislead.

use clap::error::{ContextKind, ContextValue, ErrorKind};

pub(crate) fn add(mut error: clap::Error) -> clap::Error {
    let tip = match error.get(ContextKind::InvalidArg) {
        Some(ContextValue::String(flag)) if error.kind() == ErrorKind::UnknownArgument => tip(flag),
        _ => None,
    };
    if let Some(tip) = tip {
        error.remove(ContextKind::SuggestedArg);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}

fn tip(flag: &str) -> Option<&'static str> {
    match flag.trim_start_matches('-') {
        "format" => Some("`convert --to` names the format to write, and `--from` the one to read"),
        "type" | "types" | "dtype" | "dtypes" | "column-types" => {
            Some("give a column a type as in `--cast id=int32`")
        }
        "delimiter" | "delim" | "sep" | "separator" => Some(
            "a CSV file's separator is found by itself; to give it, use `--set csv.separator=';'`",
        ),
        "o" | "out" | "output" => Some("to write a file, use `tailrace convert IN OUT`"),
        digits if digits.parse::<u64>().is_ok() => Some("give a number of rows as in `-n 5`"),
        _ => None,
    }
}
