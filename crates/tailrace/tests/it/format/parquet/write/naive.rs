//! Checks a file's statistics and page indexes against bounds worked out value by value.

use arrow_buffer::i256;
use bytes::Bytes;
use parquet::basic::{BoundaryOrder, ConvertedType, LogicalType, SortOrder, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::file::page_index::column_index::ColumnIndexMetaData as Index;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

/// The length to which the writer shortens bounds unless told otherwise.
const LIMIT: usize = 64;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
enum Value {
    Integer(i256),
    Float(f64),
    Bytes(Vec<u8>),
}

fn value(plain: &[u8], column: &ColumnDescriptor) -> Value {
    let integer = |little_endian: &[u8]| {
        let is_negative =
            column.sort_order() == SortOrder::SIGNED && little_endian.last().unwrap() >> 7 == 1;
        let mut bytes = [if is_negative { 0xff } else { 0 }; 32];
        bytes[..little_endian.len()].copy_from_slice(little_endian);
        Value::Integer(i256::from_le_bytes(bytes))
    };
    match (column.physical_type(), column.logical_type_ref()) {
        (Type::INT32 | Type::INT64, _) => integer(plain),
        (Type::FLOAT, _) => Value::Float(f32::from_le_bytes(plain.try_into().unwrap()).into()),
        (Type::DOUBLE, _) => Value::Float(f64::from_le_bytes(plain.try_into().unwrap())),
        (_, Some(LogicalType::Float16)) => {
            Value::Float(half::f16::from_le_bytes(plain.try_into().unwrap()).into())
        }
        _ if column.converted_type() == ConvertedType::DECIMAL => {
            integer(&plain.iter().rev().copied().collect::<Vec<_>>())
        }
        _ => Value::Bytes(plain.to_vec()),
    }
}

#[derive(Default)]
struct Found {
    values: Vec<Value>,
    nulls: usize,
    nans: usize,
}

impl Found {
    #[track_caller]
    fn check_bounds(
        &self,
        bounds: Option<[&[u8]; 2]>,
        column: &ColumnDescriptor,
    ) -> Option<[bool; 2]> {
        assert_eq!(bounds.is_some(), !self.values.is_empty());
        let [min, max] = bounds?.map(|plain| value(plain, column));
        let order = |a: &&Value, b: &&Value| a.partial_cmp(b).unwrap();
        let true_min = self.values.iter().min_by(order)?;
        let true_max = self.values.iter().max_by(order)?;
        assert!(
            min <= *true_min && max >= *true_max,
            "{min:?} to {max:?} misses {true_min:?} or {true_max:?}"
        );
        if !self
            .values
            .iter()
            .any(|value| matches!(value, Value::Bytes(bytes) if bytes.len() > LIMIT))
        {
            assert_eq!((&min, &max), (true_min, true_max));
        }
        assert!(!matches!(min, Value::Float(zero) if zero.to_bits() == 0.0f64.to_bits()));
        assert!(!matches!(max, Value::Float(zero) if zero.to_bits() == (-0.0f64).to_bits()));
        if column.converted_type() == ConvertedType::UTF8 {
            assert!(bounds?.iter().all(|plain| str::from_utf8(plain).is_ok()));
        }
        Some([min == *true_min, max == *true_max])
    }
}

/// Reads as many rows at a time as each page has.
fn read_pages<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    rows: &[usize],
    column: &ColumnDescriptor,
) -> Vec<Found> {
    let page = |rows: &usize| {
        let mut values = Vec::new();
        let (read, _, slots) = reader
            .read_records(
                *rows,
                Some(&mut Vec::new()),
                Some(&mut Vec::new()),
                &mut values,
            )
            .unwrap();
        assert_eq!(read, *rows);
        let all = values.iter().map(|stored| value(stored.as_bytes(), column));
        let (nans, numbers): (Vec<_>, _) =
            all.partition(|value| matches!(value, Value::Float(float) if float.is_nan()));
        Found {
            values: numbers,
            nulls: slots - values.len(),
            nans: nans.len(),
        }
    };
    rows.iter().map(page).collect()
}

fn page_bounds(index: &Index, page: usize) -> Option<[&[u8]; 2]> {
    macro_rules! of {
        ($($variant:ident)+) => {
            match index {
                $(Index::$variant(index) => Some([index.min_value(page)?.as_bytes(), index.max_value(page)?.as_bytes()]),)+
                _ => panic!("an index of INT96"),
            }
        };
    }
    of!(BOOLEAN INT32 INT64 FLOAT DOUBLE BYTE_ARRAY FIXED_LEN_BYTE_ARRAY)
}

fn check_index(index: &Index, pages: &[Found], column: &ColumnDescriptor) {
    assert_eq!(index.num_pages() as usize, pages.len());
    for (number, page) in pages.iter().enumerate() {
        assert_eq!(index.null_count(number), Some(page.nulls as i64));
        assert_eq!(index.nan_count(number).unwrap_or(0), page.nans as i64);
        page.check_bounds(page_bounds(index, number), column);
    }
    let bounds = (0..pages.len()).filter_map(|page| page_bounds(index, page));
    let bounds: Vec<_> = bounds
        .map(|pair| pair.map(|plain| value(plain, column)))
        .collect();
    let order = match () {
        () if bounds.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]) => BoundaryOrder::ASCENDING,
        () if bounds.is_sorted_by(|a, b| a[0] >= b[0] && a[1] >= b[1]) => BoundaryOrder::DESCENDING,
        () => BoundaryOrder::UNORDERED,
    };
    assert_eq!(index.get_boundary_order(), Some(order));
}

pub(super) fn check_statistics(file: &Bytes) {
    let metadata = super::metadata(file);
    let reader = SerializedFileReader::new(file.clone()).unwrap();
    for (number, group) in metadata.row_groups().iter().enumerate() {
        let indexes = metadata.page_index_for_row_group(number);
        for (leaf, chunk) in group.columns().iter().enumerate() {
            let column = chunk.column_descr();
            let locations = indexes.offset_index(leaf).unwrap().page_locations();
            let mut offset = chunk.data_page_offset();
            for location in locations {
                assert_eq!(location.offset, offset);
                offset += i64::from(location.compressed_page_size);
            }
            assert_eq!(offset as u64, chunk.byte_range().0 + chunk.byte_range().1);

            let starts: Vec<_> = locations
                .iter()
                .map(|page| page.first_row_index)
                .chain([group.num_rows()])
                .collect();
            let rows: Vec<_> = starts
                .windows(2)
                .map(|pair| (pair[1] - pair[0]) as usize)
                .collect();
            let pages = match reader
                .get_row_group(number)
                .unwrap()
                .get_column_reader(leaf)
                .unwrap()
            {
                ColumnReader::BoolColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::Int32ColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::Int64ColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::Int96ColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::FloatColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::DoubleColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::ByteArrayColumnReader(reader) => read_pages(reader, &rows, column),
                ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                    read_pages(reader, &rows, column)
                }
            };
            let is_unordered = column.sort_order() == SortOrder::UNDEFINED;
            let is_unbounded = is_unordered || pages.iter().any(|page| page.nans > 0);
            assert_eq!(indexes.column_index(leaf).is_none(), is_unbounded);
            if let Some(index) = indexes.column_index(leaf) {
                check_index(index, &pages, column);
            }

            let has_nan = |group: &parquet::file::metadata::RowGroupMetaData| {
                group.column(leaf).statistics().unwrap().nan_count_opt() > Some(0)
            };
            let is_unbounded = is_unbounded || metadata.row_groups().iter().any(has_nan);
            let whole = Found {
                nulls: pages.iter().map(|page| page.nulls).sum(),
                nans: pages.iter().map(|page| page.nans).sum(),
                values: pages
                    .into_iter()
                    .flat_map(|page| page.values)
                    .filter(|_| !is_unbounded)
                    .collect(),
            };
            let statistics = chunk.statistics().unwrap();
            assert_eq!(statistics.null_count_opt(), Some(whole.nulls as u64));
            assert_eq!(statistics.nan_count_opt().unwrap_or(0), whole.nans as u64);
            let bounds = statistics
                .min_bytes_opt()
                .zip(statistics.max_bytes_opt())
                .map(Into::into);
            if let Some([is_min_exact, is_max_exact]) = whole.check_bounds(bounds, column) {
                assert!(is_min_exact || !statistics.min_is_exact());
                assert!(is_max_exact || !statistics.max_is_exact());
            }
        }
    }
}
