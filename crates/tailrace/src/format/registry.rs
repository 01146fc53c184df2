//! What an entry in the registry of formats holds, and the look-ups in it.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use arrow_schema::{Schema, SchemaRef};

use super::Format;
use crate::codec::decoder::Decoder;
use crate::codec::encoder::Encoder;
use crate::codec::request::{EncodeRequest, ScanRequest};
use crate::compress::Codec;
use crate::error::{Error, Result, error};
use crate::settings::by_format::FormatOptions;
use crate::settings::{Setting, normalise, parse_choice};

/// What is known of a format in every build, so that one without it can say what it lacks.
pub(crate) struct Entry {
    /// Its name in options, and its Cargo feature.
    pub(crate) name: &'static str,
    /// Its name in a sentence. Variants of one format share it.
    pub(crate) title: &'static str,
    /// File extensions without the dot, the usual one first.
    pub(crate) extensions: &'static [&'static str],
    /// The bytes that its files start with. A format without any is chosen by name alone.
    pub(super) magic: Option<&'static [u8]>,
    /// Whether these first bytes are another start that its files may have.
    pub(super) is_other_magic: fn(&[u8]) -> bool,
    /// `None` if the build lacks the feature.
    pub(super) codec: Option<&'static FormatCodec>,
}

/// All that the drivers know of a format.
pub(crate) struct FormatCodec {
    /// Whether the format is written and read front to back. If not, reading starts from a footer,
    /// so input from a pipe is spooled first, and the output cannot be live.
    pub(crate) sequential: bool,
    /// Whether a file says where it ends. If not, following one never ends.
    pub(crate) has_ending: bool,
    /// Whether its decoder can be given the footer that inspecting found.
    pub(crate) takes_footer: bool,
    pub(crate) splitting: Splitting,
    /// What the format calls one group of rows, and several.
    pub(crate) group_nouns: (&'static str, &'static str),
    /// The range in which its decoders first look for the footer of a file of this size.
    pub(crate) tail: fn(u64, &ScanRequest) -> Option<Range<u64>>,
    /// Whether its own options can apply to only one file.
    pub(crate) is_for_one_file: fn(&FormatOptions) -> bool,
    /// A decoder that gives a header and then units of work.
    pub(crate) decoder: fn(&ScanRequest) -> Result<Box<dyn Decoder>>,
    /// A decoder that reads metadata alone and ends with what it found.
    pub(crate) inspector: fn(&ScanRequest) -> Result<Box<dyn Decoder>>,
    /// The schema to which batches are converted for its encoder.
    pub(crate) stored_schema: fn(Schema, &EncodeRequest) -> Schema,
    /// An encoder, or the error for a type or option that the format cannot hold.
    pub(crate) encoder: fn(&SchemaRef, &EncodeRequest) -> Result<Box<dyn Encoder>>,
    pub(crate) read_settings: &'static [Setting<FormatOptions>],
    pub(crate) write_settings: &'static [Setting<FormatOptions>],
}

/// Where a file can be cut into parts that are read alone.
#[derive(Clone, Copy)]
pub(crate) enum Splitting {
    Never,
    /// The decoder finds the first group after any offset.
    AtAnyByte,
    /// At the starts of groups, which the footer lists.
    AtGroups,
}

/// Declares [`Format`], with an [`Entry`] for each variant.
macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident {
        name: $name:literal,
        title: $title:literal,
        extensions: $extensions:expr,
        magic: $magic:expr,
        $(other_magic: $start:pat $(if $guard:expr)?,)?
        codec: $codec:path,
    })*) => {
        /// A file format. It parses from, and prints as, the name of its Cargo feature.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $($(#[$doc])* $variant,)*
        }

        impl Format {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn entry(self) -> &'static Entry {
                match self {
                    $(Self::$variant => {
                        static ENTRY: Entry = Entry {
                            name: $name,
                            title: $title,
                            extensions: &$extensions,
                            magic: $magic,
                            is_other_magic: |head| match head {
                                $($start $(if $guard)? => true,)?
                                _ => false,
                            },
                            #[cfg(feature = $name)]
                            codec: Some(&$codec),
                            #[cfg(not(feature = $name))]
                            codec: None,
                        };
                        &ENTRY
                    })*
                }
            }
        }
    };
}
pub(super) use formats;

/// The codecs in this build.
pub(crate) fn codecs() -> impl Iterator<Item = &'static FormatCodec> {
    Format::ALL.iter().filter_map(|format| format.entry().codec)
}

/// The compressors that may wrap a whole text file, by their extensions.
pub(crate) const COMPRESSED_EXTENSIONS: [(&str, Codec); 4] = [
    ("gz", Codec::Gzip),
    ("zst", Codec::Zstd),
    ("bz2", Codec::Bzip2),
    ("xz", Codec::Xz),
];

/// A file name's extension, and the compressor whose extension comes after it.
pub(crate) fn extensions(name: &str) -> Option<(&str, Option<Codec>)> {
    let (stem, last) = name
        .trim_end_matches(std::path::is_separator)
        .rsplit_once('.')?;
    let mut known = COMPRESSED_EXTENSIONS.iter();
    match known.find(|(known, _)| known.eq_ignore_ascii_case(last)) {
        Some((_, codec)) => Some((stem.rsplit_once('.')?.1, Some(*codec))),
        None => Some((last, None)),
    }
}

/// Extensions that notes and settings have more often than tables do.
pub(crate) const AMBIGUOUS_EXTENSIONS: [&str; 2] = ["txt", "json"];

pub(crate) fn has_ambiguous_extension(name: &str) -> bool {
    extensions(name).is_some_and(|(found, _)| {
        let mut ambiguous = AMBIGUOUS_EXTENSIONS.iter();
        ambiguous.any(|it| it.eq_ignore_ascii_case(found))
    })
}

impl Format {
    /// The format that a file name's extension stands for, in any letter case. That of a text format
    /// may have a compressor's after it.
    pub(crate) fn of_name(name: &str) -> Option<Self> {
        let (extension, compressor) = extensions(name)?;
        Self::of_extension(extension).filter(|format| compressor.is_none() || format.is_text())
    }

    /// Whether it is text, which has no magic bytes and no types of its own.
    pub(crate) fn is_text(self) -> bool {
        self.entry().magic.is_none()
    }

    fn of_extension(extension: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| {
            let mut known = format.entry().extensions.iter();
            known.any(|known| known.eq_ignore_ascii_case(extension))
        })
    }

    /// The usual file extension, without its dot.
    pub(crate) fn extension(self) -> &'static str {
        self.entry().extensions[0]
    }

    pub(crate) fn codec(self) -> Result<&'static FormatCodec> {
        let lacking = || error!(Unsupported, "this build lacks the Cargo feature `{self}`");
        self.entry().codec.ok_or_else(lacking)
    }

    /// Every format's title, as a list in a sentence.
    pub(crate) fn all_titles() -> String {
        Self::listed(|format| format.entry().title.to_owned())
    }

    /// Every format's usual extension, as a list in a sentence.
    pub(crate) fn all_extensions() -> String {
        Self::listed(|format| format!(".{}", format.extension()))
    }

    fn listed(word: fn(&Self) -> String) -> String {
        let mut words: Vec<_> = Self::ALL.iter().map(word).collect();
        words.dedup();
        let last = words.pop().unwrap_or_default();
        format!("{} or {last}", words.join(", "))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.entry().name)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(format) = Self::of_extension(normalise(text).trim_start_matches('.')) {
            return Ok(format);
        }
        let names = Self::ALL
            .iter()
            .map(|format| (format.entry().name, *format));
        parse_choice("a format", text, &names.collect::<Vec<_>>())
    }
}
