//! Runs the manual's examples as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../../../", $path))] mod $name {})*
    };
}

pages! {
    avro: "docs/avro.md",
    c_interfaces: "docs/c-interfaces.md",
    casts: "docs/casts.md",
    filters: "docs/filters.md",
    ipc: "docs/ipc.md",
    many_inputs: "docs/many-inputs.md",
    many_outputs: "docs/many-outputs.md",
    moving_over: "docs/moving-over.md",
    object_stores: "docs/object-stores.md",
    parquet: "docs/parquet.md",
    parquet_reading: "docs/parquet-reading.md",
    readme: "README.md",
    sorting: "docs/sorting.md",
    text_writing: "docs/text-writing.md",
    tutorial: "docs/tutorial.md",
}
