//! Reading.

use crate::codec::decoder::Decoder;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::settings::Setting;
use crate::settings::by_format::FormatOptions;

pub(super) const SETTINGS: &[Setting<FormatOptions>] = &[];

pub(super) fn decoder(_: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Err(error!(Unsupported, "this format cannot be read yet"))
}

pub(super) fn inspector(_: &ScanRequest) -> Result<Box<dyn Decoder>> {
    Err(error!(Unsupported, "this format cannot be read yet"))
}
