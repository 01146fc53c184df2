//! The names and levels of compressors.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::error::{Error, Result, error};
use crate::settings::{parse_choice, parse_number};

/// A compressor. Each format takes some of them, and frames them in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// No compression.
    None,
    /// Snappy, for Parquet and Avro.
    Snappy,
    /// LZ4, for IPC and Parquet (as `LZ4_RAW`).
    Lz4,
    /// Zstandard, for every format.
    Zstd,
    /// Deflate: `gzip` in Parquet, `deflate` in Avro.
    Gzip,
    /// Brotli, for Parquet. It needs the feature `brotli`.
    Brotli,
    /// bzip2, for Avro. It needs the feature `bzip2`.
    Bzip2,
    /// XZ, for Avro. It needs the feature `xz`.
    Xz,
}

const NAMES: &[(&str, Codec)] = &[
    ("none", Codec::None),
    ("snappy", Codec::Snappy),
    ("lz4", Codec::Lz4),
    ("zstd", Codec::Zstd),
    ("gzip", Codec::Gzip),
    ("brotli", Codec::Brotli),
    ("bzip2", Codec::Bzip2),
    ("xz", Codec::Xz),
];

impl Codec {
    fn levels(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::None | Self::Snappy | Self::Lz4 => None,
            Self::Zstd => Some(-7..=22),
            Self::Gzip | Self::Xz => Some(0..=9),
            Self::Brotli => Some(0..=11),
            Self::Bzip2 => Some(1..=9),
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].0)
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match crate::settings::normalise(text).as_str() {
            "uncompressed" | "null" => Ok(Self::None),
            "lz4-raw" | "lz4-frame" => Ok(Self::Lz4),
            "zstandard" | "zst" => Ok(Self::Zstd),
            "deflate" | "gz" => Ok(Self::Gzip),
            "bz2" => Ok(Self::Bzip2),
            _ => parse_choice("a codec", text, NAMES),
        }
    }
}

/// A [`Codec`] and its level. It parses from, and prints as, text such as `snappy` or `zstd:9`.
///
/// ```
/// use tailrace::{Codec, Compression};
///
/// let compression: Compression = "ZSTD:9".parse()?;
/// assert_eq!(compression, Compression::with_level(Codec::Zstd, 9)?);
/// assert_eq!(compression.to_string(), "zstd:9");
/// assert_eq!(Compression::from(Codec::Lz4).to_string(), "lz4");
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compression {
    codec: Codec,
    level: Option<i32>,
}

impl Compression {
    /// `codec` at `level`, or an error if it has no such level.
    pub fn with_level(codec: Codec, level: i32) -> Result<Self> {
        match codec.levels() {
            Some(levels) if levels.contains(&level) => Ok(Self {
                codec,
                level: Some(level),
            }),
            Some(levels) => {
                let (low, high) = levels.into_inner();
                Err(error!(
                    Usage,
                    "{codec} has levels from {low} to {high}, not {level}"
                ))
            }
            None => Err(error!(Usage, "the codec {codec} has no levels")),
        }
    }

    /// The compressor.
    pub fn codec(self) -> Codec {
        self.codec
    }

    /// The level, unless it is left to the default.
    pub fn level(self) -> Option<i32> {
        self.level
    }
}

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        Self { codec, level: None }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level {
            Some(level) => write!(f, "{}:{level}", self.codec),
            None => write!(f, "{}", self.codec),
        }
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':') {
            Some((codec, level)) => Self::with_level(codec.parse()?, parse_number(level)?),
            None => Ok(text.parse::<Codec>()?.into()),
        }
    }
}
