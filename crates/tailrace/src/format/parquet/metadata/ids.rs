//! The field ids of `parquet.thrift`, under the names that it gives them. Fields that are neither
//! read nor written are left out.

use super::thrift::FieldId;

macro_rules! field_ids {
    ($($structure:ident { $($id:literal: $field:ident),+ $(,)? })+) => {$(
        pub(super) enum $structure {}

        impl $structure {
            $(pub(super) const $field: FieldId = $id;)+
        }
    )+};
}

field_ids! {
    FileMetaData {
        1: VERSION,
        2: SCHEMA,
        3: NUM_ROWS,
        4: ROW_GROUPS,
        5: KEY_VALUE_METADATA,
        6: CREATED_BY,
        7: COLUMN_ORDERS,
    }
    KeyValue { 1: KEY, 2: VALUE }
    ColumnOrder { 1: TYPE_ORDER, 2: IEEE_754_TOTAL_ORDER, 3: INT96_TIMESTAMP_ORDER }

    SchemaElement {
        1: TYPE,
        2: TYPE_LENGTH,
        3: REPETITION_TYPE,
        4: NAME,
        5: NUM_CHILDREN,
        6: CONVERTED_TYPE,
        7: SCALE,
        8: PRECISION,
        9: FIELD_ID,
        10: LOGICAL_TYPE,
    }
    LogicalType {
        1: STRING,
        2: MAP,
        3: LIST,
        4: ENUM,
        5: DECIMAL,
        6: DATE,
        7: TIME,
        8: TIMESTAMP,
        10: INTEGER,
        11: UNKNOWN,
        12: JSON,
        13: BSON,
        14: UUID,
        15: FLOAT16,
        16: VARIANT,
        17: GEOMETRY,
        18: GEOGRAPHY,
    }
    VariantType { 1: SPECIFICATION_VERSION }
    // `GeometryType` has the first field.
    GeographyType { 1: CRS, 2: ALGORITHM }
    DecimalType { 1: SCALE, 2: PRECISION }
    // `TimeType` has the same fields.
    TimestampType { 1: IS_ADJUSTED_TO_UTC, 2: UNIT }
    TimeUnit { 1: MILLIS, 2: MICROS, 3: NANOS }
    IntType { 1: BIT_WIDTH, 2: IS_SIGNED }

    RowGroup {
        1: COLUMNS,
        2: TOTAL_BYTE_SIZE,
        3: NUM_ROWS,
        4: SORTING_COLUMNS,
        5: FILE_OFFSET,
        6: TOTAL_COMPRESSED_SIZE,
        7: ORDINAL,
    }
    SortingColumn { 1: COLUMN_IDX, 2: DESCENDING, 3: NULLS_FIRST }
    ColumnChunk {
        1: FILE_PATH,
        2: FILE_OFFSET,
        3: META_DATA,
        4: OFFSET_INDEX_OFFSET,
        5: OFFSET_INDEX_LENGTH,
        6: COLUMN_INDEX_OFFSET,
        7: COLUMN_INDEX_LENGTH,
        8: CRYPTO_METADATA,
    }
    ColumnMetaData {
        1: TYPE,
        2: ENCODINGS,
        3: PATH_IN_SCHEMA,
        4: CODEC,
        5: NUM_VALUES,
        6: TOTAL_UNCOMPRESSED_SIZE,
        7: TOTAL_COMPRESSED_SIZE,
        9: DATA_PAGE_OFFSET,
        11: DICTIONARY_PAGE_OFFSET,
        12: STATISTICS,
        13: ENCODING_STATS,
        14: BLOOM_FILTER_OFFSET,
        15: BLOOM_FILTER_LENGTH,
        17: GEOSPATIAL_STATISTICS,
    }
    GeospatialStatistics { 1: BBOX, 2: GEOSPATIAL_TYPES }
    // Each min is followed by its max.
    BoundingBox { 1: XMIN, 3: YMIN, 5: ZMIN, 7: MMIN }
    PageEncodingStats { 1: PAGE_TYPE, 2: ENCODING, 3: COUNT }
    Statistics {
        1: MAX,
        2: MIN,
        3: NULL_COUNT,
        5: MAX_VALUE,
        6: MIN_VALUE,
        7: IS_MAX_VALUE_EXACT,
        8: IS_MIN_VALUE_EXACT,
        9: NAN_COUNT,
    }

    PageHeader {
        1: TYPE,
        2: UNCOMPRESSED_PAGE_SIZE,
        3: COMPRESSED_PAGE_SIZE,
        4: CRC,
        5: DATA_PAGE_HEADER,
        7: DICTIONARY_PAGE_HEADER,
        8: DATA_PAGE_HEADER_V2,
    }
    DataPageHeader {
        1: NUM_VALUES,
        2: ENCODING,
        3: DEFINITION_LEVEL_ENCODING,
        4: REPETITION_LEVEL_ENCODING,
    }
    DictionaryPageHeader { 1: NUM_VALUES, 2: ENCODING }
    DataPageHeaderV2 {
        1: NUM_VALUES,
        2: NUM_NULLS,
        3: NUM_ROWS,
        4: ENCODING,
        5: DEFINITION_LEVELS_BYTE_LENGTH,
        6: REPETITION_LEVELS_BYTE_LENGTH,
        7: IS_COMPRESSED,
    }

    OffsetIndex { 1: PAGE_LOCATIONS }
    PageLocation { 1: OFFSET, 2: COMPRESSED_PAGE_SIZE, 3: FIRST_ROW_INDEX }
    ColumnIndex {
        1: NULL_PAGES,
        2: MIN_VALUES,
        3: MAX_VALUES,
        4: BOUNDARY_ORDER,
        5: NULL_COUNTS,
        8: NAN_COUNTS,
    }

    BloomFilterHeader { 1: NUM_BYTES, 2: ALGORITHM, 3: HASH, 4: COMPRESSION }
    BloomFilterAlgorithm { 1: BLOCK }
    BloomFilterHash { 1: XXHASH }
    BloomFilterCompression { 1: UNCOMPRESSED }
}
