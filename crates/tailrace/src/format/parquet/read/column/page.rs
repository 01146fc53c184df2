//! One page of a column chunk, as it is stored or decompressed.

use bytes::Bytes;

use super::leaf::LeafColumn;
use crate::compress::Method;
use crate::error::{Error, Result, error};
use crate::format::parquet::metadata::page_header::{PageHeader, PageKind};
use crate::format::parquet::metadata::thrift::decode::damaged;
use crate::settings::limits::Limit;

#[derive(Clone)]
pub(crate) struct Page {
    pub(crate) offset: u64,
    pub(crate) header: PageHeader,
    /// The levels of a version 2 data page, once it is decompressed.
    pub(crate) levels: Bytes,
    pub(crate) body: Bytes,
    pub(crate) is_decompressed: bool,
    /// Whether `body` is no longer a part of the bytes that were fetched.
    pub(crate) owns_body: bool,
    /// The row that it starts with. It is set at least if the page before it was left out.
    pub(crate) first_row: Option<u64>,
    /// Its rows by the offset index, if `first_row` comes from there. Checking them checks both.
    pub(crate) claimed_rows: Option<u64>,
}

pub(crate) fn offset_index_mismatch() -> Error {
    error!(
        Corrupt,
        "the offset index does not match the pages; the option parquet.use-page-index=false ignores it"
    )
}

impl Page {
    pub(super) fn stored(offset: u64, header: PageHeader, body: Bytes) -> Self {
        Self {
            offset,
            header,
            levels: Bytes::new(),
            body,
            is_decompressed: false,
            owns_body: false,
            first_row: None,
            claimed_rows: None,
        }
    }

    /// The dictionary page at the start of `bytes`, which lie at `offset`, and where it ends. It gives
    /// `None` if the page there is of another type or longer.
    pub(crate) fn dictionary(
        bytes: &Bytes,
        offset: u64,
        leaf: &LeafColumn,
    ) -> Result<Option<(Self, u64)>> {
        let (header, start) = PageHeader::decode(bytes)
            .map_err(|cause| damaged("a page header", cause).at(offset))?;
        let end = start + header.compressed_size;
        if header.kind != PageKind::Dictionary || end > bytes.len() {
            return Ok(None);
        }
        check_sizes(&header, leaf).map_err(|cause| cause.at(offset))?;
        let page = Self::stored(offset, header, bytes.slice(start..end));
        Ok(Some((page, offset + end as u64)))
    }

    pub(crate) fn memory(&self) -> usize {
        size_of::<Self>() + self.levels.len() + self.body.len()
    }

    /// The same page for a later reader. It keeps no other fetched bytes alive while it waits.
    pub(crate) fn detached(&self) -> Self {
        let mut page = self.clone();
        page.levels = Bytes::copy_from_slice(&self.levels);
        if !std::mem::replace(&mut page.owns_body, true) {
            page.body = Bytes::copy_from_slice(&self.body);
        }
        page
    }

    pub(crate) fn has_keys(&self) -> bool {
        self.header.is_data() && self.header.encoding.uses_dictionary()
    }

    /// Verifies and decompresses it, unless that has been done.
    pub(crate) fn decompress(&mut self, method: Option<Method>, leaf: &LeafColumn) -> Result<()> {
        if std::mem::replace(&mut self.is_decompressed, true) {
            return Ok(());
        }
        self.expand(method, leaf)
            .map_err(|cause| cause.at(self.offset))
    }

    fn expand(&mut self, mut method: Option<Method>, leaf: &LeafColumn) -> Result<()> {
        let header = self.header;
        if leaf.verifies_checksums
            && header
                .crc
                .is_some_and(|crc| crc != crc32fast::hash(&self.body))
        {
            return Err(error!(Corrupt, "a page does not match its checksum"));
        }
        let mut len = header.uncompressed_size;
        if let PageKind::DataV2 {
            repetition_bytes,
            definition_bytes,
            is_compressed,
        } = header.kind
        {
            let levels = repetition_bytes + definition_bytes;
            if levels > header.compressed_size.min(len) {
                return Err(error!(
                    Corrupt,
                    "levels of {levels} bytes pass the end of their page"
                ));
            }
            self.levels = self.body.split_to(levels);
            len -= levels;
            method = method.filter(|_| is_compressed);
        }
        if method
            .take_if(|method| method.stores_as_is(&self.body, len))
            .is_some()
        {
            self.body = self.body.slice(self.body.len() - len..);
        }
        self.body = match method {
            _ if header.kind == PageKind::Other => Bytes::new(),
            Some(_) if len == 0 => Bytes::new(),
            Some(method) => {
                let mut body = Vec::new();
                method.decompress_exact(&self.body, len, &mut body)?;
                body.into()
            }
            // Arrays will point into this page, and must not keep the whole fetched buffer alive.
            None if leaf.borrows_pages
                || (header.kind == PageKind::Dictionary && leaf.conversion.makes_views()) =>
            {
                Bytes::copy_from_slice(&self.body)
            }
            None => return Ok(()),
        };
        self.owns_body = true;
        Ok(())
    }
}

pub(super) fn check_sizes(header: &PageHeader, leaf: &LeafColumn) -> Result<()> {
    leaf.limits
        .check(Limit::BlockSize, header.compressed_size as u64)?;
    leaf.limits
        .check(Limit::DecompressedSize, header.uncompressed_size as u64)?;
    Ok(())
}
