//! arrow-rs, with its defaults but for buffered files and larger batches.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_avro::compression::CompressionCodec;
use arrow_avro::writer::format::AvroOcfFormat;
use arrow_ipc::CompressionType;
use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_schema::{DataType, FieldRef, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use tailrace::{Codec, Format};

use crate::Result;
use crate::library::Batches;

/// DataFusion's batch size. The readers' own default of 1,024 rows is slower.
const BATCH_ROWS: usize = 8192;
const BUFFER_SIZE: usize = 256 << 10;

pub(crate) fn read(format: Format, path: &Path) -> Result<Batches<'static>> {
    let file = File::open(path)?;
    Ok(match format {
        Format::Parquet => {
            let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
            Box::new(builder.with_batch_size(BATCH_ROWS).build()?)
        }
        Format::Avro => {
            let builder = arrow_avro::reader::ReaderBuilder::new().with_batch_size(BATCH_ROWS);
            Box::new(builder.build(BufReader::with_capacity(BUFFER_SIZE, file))?)
        }
        _ => Box::new(FileReader::try_new_buffered(file, None)?),
    })
}

pub(crate) fn read_views(path: &Path) -> Result<Batches<'static>> {
    let file = File::open(path)?;
    let stored = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let schema = Schema::new(
        stored
            .schema()
            .fields()
            .iter()
            .map(with_views)
            .collect::<Vec<_>>(),
    );
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    let metadata = ArrowReaderMetadata::try_new(stored.metadata().clone(), options)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    Ok(Box::new(builder.with_batch_size(BATCH_ROWS).build()?))
}

fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entries, sorted) => DataType::Map(with_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

pub(crate) fn write(format: Format, codec: Codec, batches: Batches, path: &Path) -> Result<()> {
    write_to(format, codec, batches, &File::create(path)?)
}

/// Publishes the file whole or not at all, and durably, as tailrace does.
pub(crate) fn write_staged(
    format: Format,
    codec: Codec,
    batches: Batches,
    path: &Path,
) -> Result<()> {
    let directory = path.parent().ok_or("a file needs a directory")?;
    let staged = tempfile::NamedTempFile::new_in(directory)?;
    write_to(format, codec, batches, staged.as_file())?;
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    Ok(File::open(directory)?.sync_all()?)
}

fn write_to(format: Format, codec: Codec, batches: Batches, file: &File) -> Result<()> {
    let schema = batches.schema();
    let mut file = BufWriter::with_capacity(BUFFER_SIZE, file);
    let untimed = || format!("{format} with {codec} is not timed").into();
    match format {
        Format::Parquet => {
            let compression = match codec {
                Codec::None => Compression::UNCOMPRESSED,
                Codec::Snappy => Compression::SNAPPY,
                Codec::Zstd => Compression::ZSTD(ZstdLevel::try_new(1)?),
                _ => return Err(untimed()),
            };
            let properties = WriterProperties::builder()
                .set_compression(compression)
                .build();
            let mut writer = ArrowWriter::try_new(&mut file, schema, Some(properties))?;
            for batch in batches {
                writer.write(&batch?)?;
            }
            writer.close()?;
        }
        Format::Avro => {
            let compression = match codec {
                Codec::None => None,
                Codec::Snappy => Some(CompressionCodec::Snappy),
                _ => return Err(untimed()),
            };
            let builder = arrow_avro::writer::WriterBuilder::new(Schema::clone(&schema));
            let mut writer = builder
                .with_compression(compression)
                .build::<_, AvroOcfFormat>(&mut file)?;
            for batch in batches {
                writer.write(&batch?)?;
            }
            writer.finish()?;
        }
        _ => {
            let compression = match codec {
                Codec::None => None,
                Codec::Lz4 => Some(CompressionType::LZ4_FRAME),
                Codec::Zstd => Some(CompressionType::ZSTD),
                _ => return Err(untimed()),
            };
            let options = IpcWriteOptions::default().try_with_compression(compression)?;
            let mut writer = FileWriter::try_new_with_options(&mut file, &schema, options)?;
            for batch in batches {
                writer.write(&batch?)?;
            }
            writer.finish()?;
        }
    }
    Ok(file.flush()?)
}
