//! Sizes as people type them.

use crate::error::{Result, error};

/// Reads a size such as `512MiB`, `1.5 gb`, `64M` or `4096`, in any letter case.
///
/// `KB`, `MB`, `GB` and `TB` are powers of 1000. `KiB` to `TiB`, and `K` to `T`, are powers of 1024.
///
/// ```
/// assert_eq!(tailrace::parse_size("64MiB")?, 64 << 20);
/// assert_eq!(tailrace::parse_size("1.5 kb")?, 1500);
/// # Ok::<_, tailrace::Error>(())
/// ```
pub fn parse_size(text: &str) -> Result<u64> {
    let invalid = || error!(Usage, "`{text}` is not a size; write it like 512MiB or 2GB");
    let lower = text.trim().to_ascii_lowercase().replace('_', "");
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let factor: u64 = match unit {
        "" | "b" => 1,
        _ => {
            let power = "kmgt"
                .find(|prefix| unit.starts_with(prefix))
                .ok_or_else(invalid)? as u32
                + 1;
            match &unit[1..] {
                "b" => 1000u64.pow(power),
                "" | "i" | "ib" => 1024u64.pow(power),
                _ => return Err(invalid()),
            }
        }
    };
    let number = number.trim();
    if let Ok(whole) = number.parse::<u64>() {
        return whole.checked_mul(factor).ok_or_else(invalid);
    }
    let bytes = number.parse::<f64>().map_err(|_| invalid())? * factor as f64;
    let fits = factor > 1 && (0.0..u64::MAX as f64).contains(&bytes);
    fits.then_some(bytes.round() as u64).ok_or_else(invalid)
}
