//! The builder methods that take one format's own options.

use super::{ReadOptions, WriteOptions};

#[cfg(feature = "parquet")]
impl ReadOptions {
    /// Replaces all the options that only Parquet has, those given to [`set`](Self::set) too.
    pub fn parquet(mut self, options: crate::format::parquet::ParquetReadOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(feature = "parquet")]
impl WriteOptions {
    /// Replaces all the options that only Parquet has, those given to [`set`](Self::set) too.
    pub fn parquet(mut self, options: crate::format::parquet::ParquetWriteOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(feature = "csv")]
impl ReadOptions {
    /// Replaces all the options that only CSV has, those given to [`set`](Self::set) too.
    pub fn csv(mut self, options: crate::format::csv::CsvReadOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(feature = "avro")]
impl ReadOptions {
    /// Replaces all the options that only Avro has, those given to [`set`](Self::set) too.
    pub fn avro(mut self, options: crate::format::avro::AvroReadOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(feature = "avro")]
impl WriteOptions {
    /// Replaces all the options that only Avro has, those given to [`set`](Self::set) too.
    pub fn avro(mut self, options: crate::format::avro::AvroWriteOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
impl WriteOptions {
    /// Replaces all the options that only Arrow IPC has, those given to [`set`](Self::set) too.
    pub fn ipc(mut self, options: crate::format::ipc::IpcWriteOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(feature = "csv")]
impl WriteOptions {
    /// Replaces all the options that only CSV has, those given to [`set`](Self::set) too.
    pub fn csv(mut self, options: crate::format::csv::CsvWriteOptions) -> Self {
        self.by_format.put(options);
        self
    }
}

#[cfg(feature = "jsonl")]
impl WriteOptions {
    /// Replaces all the options that only JSON Lines has, those given to [`set`](Self::set) too.
    pub fn jsonl(mut self, options: crate::format::jsonl::JsonlWriteOptions) -> Self {
        self.by_format.put(options);
        self
    }
}
