//! JSON Lines, and as the value of a field against serde_json.

#![no_main]

use serde_json::value::RawValue;
use tailrace::Format;
use tailrace_fuzz::{decode_all, options, text};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let options = options().format(Format::Jsonl);
    text(file, options.clone());

    let row = [b"{\"v\":[", file, b"]}"].concat();
    let has = |word: &[u8]| file.windows(word.len()).any(|found| found == word);
    let brackets = file.iter().filter(|byte| b"[{".contains(byte)).count();
    let array = &row[5..row.len() - 1];
    let is_json = serde_json::from_slice::<&RawValue>(array).is_ok();
    match decode_all(&row, options, None) {
        None => assert!(!is_json || brackets > 60),
        // Its own brackets may have made more keys or rows of it.
        Some(_) => assert!(is_json || has(b"NaN") || has(b"Infinity") || has(b"]")),
    }
});
