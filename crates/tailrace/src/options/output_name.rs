//! What the name of an output says about its format and compression.

use super::WriteOptions;
use crate::compress::{Codec, Compression};
use crate::error::{Result, error};
use crate::format::{AMBIGUOUS_EXTENSIONS, COMPRESSED_EXTENSIONS, Format, extensions};

/// `format`'s own spelling of `extension`, if it is one of its extensions.
fn own_extension(format: Format, extension: &str) -> Option<&'static str> {
    let mut own = format.entry().extensions.iter().copied();
    own.find(|own| own.eq_ignore_ascii_case(extension))
}

fn extension_of(codec: Codec) -> Option<&'static str> {
    let mut known = COMPRESSED_EXTENSIONS.into_iter();
    known.find_map(|(extension, known)| (known == codec).then_some(extension))
}

impl WriteOptions {
    /// Writes the format that has this name or extension. `tsv` is CSV with tabs.
    pub(super) fn format_named(self, name: &str) -> Result<Self> {
        let format = name.parse()?;
        let mut options = self.format(format);
        let extension = own_extension(format, name.trim().trim_start_matches('.'));
        options.extension = extension.filter(|extension| *extension != format.extension());
        Ok(options)
    }

    /// The format that an output of this name gets.
    pub(crate) fn format_for(&self, name: &str, is_directory: bool) -> Option<Format> {
        let fallback = is_directory.then_some(Format::Parquet);
        self.format.or(Format::of_name(name)).or(fallback)
    }

    /// Takes from the output's `name` what the options leave open, and fails if the two disagree.
    pub(crate) fn settle_name(&mut self, name: &str, is_directory: bool) -> Result<()> {
        self.is_format_assumed = self.format.or(Format::of_name(name)).is_none();
        self.format = self.format_for(name, is_directory);
        let Some(format) = self.format.filter(|format| format.is_text()) else {
            return Ok(());
        };
        let extension =
            extensions(name).and_then(|(extension, _)| own_extension(format, extension));
        self.extension = self.extension.or(extension);
        let last = name
            .trim_end_matches(std::path::is_separator)
            .rsplit_once('.')
            .map_or("", |(_, last)| last);
        let mut compressors = COMPRESSED_EXTENSIONS.into_iter();
        let named = compressors
            .find_map(|(known, codec)| known.eq_ignore_ascii_case(last).then_some(codec));
        match (named, self.compression.map(Compression::codec)) {
            (Some(named), None) => self.compression = Some(named.into()),
            (Some(named), Some(given)) if named != given => {
                return Err(error!(
                    Usage,
                    "the extension `.{last}` stands for {named}, but the compression is set to {given}"
                ));
            }
            (None, Some(given)) if extension.is_some() && !is_directory => {
                if let Some(wanted) = extension_of(given) {
                    return Err(error!(
                        Usage,
                        "the extension `.{last}` stands for plain text, but the compression is set to \
                         {given}; end the name in `.{last}.{wanted}`"
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The extension of a directory's files, with that of their compressor if they are text.
    pub(crate) fn file_extension(&self, format: Format) -> String {
        // Readers of a directory do not take `.txt` and `.json` for data.
        let own = self
            .extension
            .filter(|own| format.is_text() && !AMBIGUOUS_EXTENSIONS.contains(own));
        let own = own.unwrap_or(format.extension());
        let codec = self
            .compression
            .filter(|_| format.is_text())
            .map(Compression::codec);
        match codec.and_then(extension_of) {
            Some(compressor) => format!("{own}.{compressor}"),
            None => own.to_owned(),
        }
    }
}
