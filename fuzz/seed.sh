#!/bin/sh
# Fills fuzz/corpus/TARGET with files that tailrace writes and, if TAILRACE_CORPUS names the public
# test files, with links to the small ones of those.
set -eu
public=${TAILRACE_CORPUS:+$(realpath "$TAILRACE_CORPUS")}
cd "$(dirname "$0")/.."
TAILRACE_FUZZ_CORPUS="$PWD/fuzz/corpus" cargo test -p tailrace --test it damage::originals

mkdir -p fuzz/corpus/csv fuzz/corpus/jsonl
head -5 samples/orders.csv >fuzz/corpus/csv/seed-orders
cargo run --quiet -- head -n 3 samples/orders.arrow >fuzz/corpus/jsonl/seed-orders

link() {
    number=0
    find "$public" -type f -name "*.$2" -size -33k | sort | while read -r file; do
        number=$((number + 1))
        ln -sf "$file" "fuzz/corpus/$1/seed-public-$number"
    done
}
if [ -n "$public" ]; then
    link parquet parquet
    link avro avro
    link ipc_file arrow_file
    link ipc_stream stream
    link jsonl json
fi
python3 fuzz/seed_avro.py
