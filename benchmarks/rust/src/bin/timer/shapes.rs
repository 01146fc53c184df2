//! Shapes of data and of work that could fall off a cliff.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray, new_null_array,
};
use arrow_schema::DataType;
use fastrand::Rng;
use tailrace::blocking::Writer;
use tailrace::{Budget, Codec, Format, WriteOptions};

use crate::library::{Library, drain, replay};
use crate::{Result, arrow_rs, scratch, time};

/// Rows of [`mixed`] that take about a gigabyte.
const GIGABYTE_ROWS: usize = 28_000_000;
const SHARED_BUDGET: usize = 64 << 20;

/// `files` files, each of which holds all of `batches`.
struct Shape {
    batches: Vec<RecordBatch>,
    files: usize,
    /// Whether the files are all open at once.
    together: bool,
    is_on_disk: bool,
}

/// Makes a shape, given a function that scales a count.
type Make = fn(&dyn Fn(usize) -> usize) -> Result<Shape>;

const SHAPES: [(&str, Make); 10] = [
    ("batches-of-1", |scaled| {
        Ok(one_file(&mixed(scaled(100_000))?, 1))
    }),
    ("batches-of-100", |scaled| {
        Ok(one_file(&mixed(scaled(2_000_000))?, 100))
    }),
    ("one-gigabyte-batch", |scaled| {
        Ok(one_file(&mixed(scaled(GIGABYTE_ROWS))?, usize::MAX))
    }),
    ("10000-columns", |scaled| {
        Ok(one_file(&many_columns(scaled(10_000))?, 500))
    }),
    ("megabyte-strings", |scaled| {
        Ok(one_file(&long_strings(scaled(200))?, 16))
    }),
    ("all-null", |scaled| {
        Ok(one_file(&all_null(scaled(10_000_000))?, 65_536))
    }),
    ("sorted", |scaled| {
        Ok(one_file(&sorted(scaled(5_000_000))?, 65_536))
    }),
    ("10000-small-files", |scaled| {
        Ok(Shape {
            files: scaled(10_000),
            ..one_file(&mixed(100)?, 100)
        })
    }),
    ("1000-small-files-on-disk", |scaled| {
        Ok(Shape {
            files: scaled(1000),
            is_on_disk: true,
            ..one_file(&mixed(100)?, 100)
        })
    }),
    ("100-writers", |scaled| {
        Ok(Shape {
            files: 100,
            together: true,
            ..one_file(&mixed(scaled(50_000))?, 1000)
        })
    }),
];

/// Prints a tab-separated line for each shape, format, direction and library, with its best seconds.
pub(crate) fn run(scale: f64, runs: usize, names: &[&str]) -> Result<()> {
    if let Some(name) = names
        .iter()
        .find(|&&name| SHAPES.iter().all(|shape| shape.0 != name))
    {
        return Err(format!("`{name}` is not one of {:?}", SHAPES.map(|shape| shape.0)).into());
    }
    for (name, make) in SHAPES
        .iter()
        .filter(|shape| names.is_empty() || names.contains(&shape.0))
    {
        let shape = make(&|count| (count as f64 * scale).ceil() as usize)?;
        for (format, codec) in [
            (Format::Parquet, Codec::Snappy),
            (Format::Avro, Codec::Snappy),
            (Format::IpcFile, Codec::None),
        ] {
            let mut best = [[f64::INFINITY; 2]; 2];
            for _ in 0..runs {
                for (library, [write, read]) in Library::ALL.into_iter().zip(&mut best) {
                    let directory = shape.directory()?;
                    let paths = shape.paths(directory.path());
                    *write = write.min(time(|| shape.write(library, format, codec, &paths))?);
                    *read = read.min(time(|| shape.read(library, format, &paths))?);
                }
            }
            for (library, [write, read]) in Library::ALL.into_iter().zip(best) {
                println!("{name}\t{format}\twrite\t{library}\t{write}");
                println!("{name}\t{format}\tread\t{library}\t{read}");
            }
        }
    }
    Ok(())
}

impl Shape {
    fn directory(&self) -> Result<tempfile::TempDir> {
        match self.is_on_disk {
            true => Ok(tempfile::tempdir_in(
                std::env::current_exe()?.with_file_name(""),
            )?),
            false => scratch(),
        }
    }

    fn paths(&self, directory: &Path) -> Vec<PathBuf> {
        (0..self.files)
            .map(|index| directory.join(index.to_string()))
            .collect()
    }

    /// arrow-rs has no budget, so its writers share nothing and take turns by file. It stages and
    /// syncs small files, since that is much of their cost.
    fn write(
        &self,
        library: Library,
        format: Format,
        codec: Codec,
        paths: &[PathBuf],
    ) -> Result<()> {
        if self.files > 1 && !self.together && matches!(library, Library::ArrowRs) {
            let write =
                |path: &PathBuf| arrow_rs::write_staged(format, codec, replay(&self.batches), path);
            return paths.iter().try_for_each(write);
        }
        if !self.together || matches!(library, Library::ArrowRs) {
            return paths
                .iter()
                .try_for_each(|path| library.write(format, codec, replay(&self.batches), path));
        }
        let options = WriteOptions::new()
            .format(format)
            .compression(codec)
            .budget(Budget::new(SHARED_BUDGET));
        let create = |path: &PathBuf| {
            Writer::create(path.as_path(), self.batches[0].schema(), options.clone())
        };
        let mut writers = paths
            .iter()
            .map(create)
            .collect::<tailrace::Result<Vec<_>>>()?;
        for batch in &self.batches {
            writers
                .iter_mut()
                .try_for_each(|writer| writer.write(batch.clone()))?;
        }
        Ok(writers
            .iter_mut()
            .try_for_each(|writer| writer.finish().map(drop))?)
    }

    fn read(&self, library: Library, format: Format, paths: &[PathBuf]) -> Result<()> {
        let written: usize = self.batches.iter().map(RecordBatch::num_rows).sum();
        for path in paths {
            let rows = drain(library.read(format, path)?)?;
            if rows != written {
                return Err(
                    format!("{library} wrote {written} rows of {format} and read {rows}").into(),
                );
            }
        }
        Ok(())
    }
}

fn one_file(table: &RecordBatch, batch_rows: usize) -> Shape {
    let rows = table.num_rows();
    let batches = (0..rows)
        .step_by(batch_rows)
        .map(|start| table.slice(start, batch_rows.min(rows - start)));
    Shape {
        batches: batches.collect(),
        files: 1,
        together: false,
        is_on_disk: false,
    }
}

fn table(columns: impl IntoIterator<Item = ArrayRef>) -> Result<RecordBatch> {
    let named = columns
        .into_iter()
        .enumerate()
        .map(|(index, column)| (format!("c{index}"), column, true));
    Ok(RecordBatch::try_from_iter_with_nullable(named)?)
}

/// A key, a measurement with nulls, and one of a thousand names.
fn mixed(rows: usize) -> Result<RecordBatch> {
    let mut rng = Rng::with_seed(7);
    let names: Vec<_> = (0..1000)
        .map(|index| format!("customer-{index:07}"))
        .collect();
    table([
        Arc::new(Int64Array::from_iter_values(
            (0..rows).map(|_| rng.i64(0..1 << 40)),
        )) as ArrayRef,
        Arc::new(Float64Array::from_iter(
            (0..rows).map(|_| Some(rng.f64()).filter(|&it| it > 0.1)),
        )),
        Arc::new(StringArray::from_iter_values(
            (0..rows).map(|_| &names[rng.usize(..names.len())]),
        )),
    ])
}

fn many_columns(columns: usize) -> Result<RecordBatch> {
    let mut rng = Rng::with_seed(7);
    table((0..columns).map(|_| {
        Arc::new(Int32Array::from_iter_values(
            (0..2000).map(|_| rng.i32(0..1000)),
        )) as ArrayRef
    }))
}

fn long_strings(rows: usize) -> Result<RecordBatch> {
    let mut rng = Rng::with_seed(7);
    let words: Vec<String> = (0..5000)
        .map(|_| (0..7).map(|_| rng.lowercase()).chain([' ']).collect())
        .collect();
    let text = |_| {
        (0..1 << 17)
            .map(|_| words[rng.usize(..words.len())].as_str())
            .collect::<String>()
    };
    table([Arc::new(StringArray::from_iter_values((0..rows).map(text))) as ArrayRef])
}

fn all_null(rows: usize) -> Result<RecordBatch> {
    table(
        [DataType::Int64, DataType::Float64, DataType::Utf8]
            .map(|data_type| new_null_array(&data_type, rows)),
    )
}

fn sorted(rows: usize) -> Result<RecordBatch> {
    table([
        Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef,
        Arc::new(Int32Array::from_iter_values(
            (0..rows as i32).map(|row| row / 1000),
        )),
        Arc::new(StringArray::from_iter_values(
            (0..rows).map(|row| format!("day-{:06}", row / 5000)),
        )),
    ])
}
