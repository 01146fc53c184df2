//! Mistakes, and help.

use crate::support::Scratch;

#[test]
fn bad_usage_gives_status_2_and_a_way_forward() {
    let scratch = Scratch::new();
    for (args, message) in [
        ("", "Usage"),
        ("conver orders.arrow a.pq", "convert"),
        ("convert orders.arrow", "name the output"),
        ("convert orders.arrow a.xlsx", "parquet"),
        ("convert orders.arrow a", "--to"),
        ("convert orders.arrow a --format avro", "`convert --to`"),
        ("convert orders.arrow -o a.pq", "convert IN OUT"),
        ("head -20 orders.arrow", "`-n 5`"),
        ("head orders.arrow -n 1k", "whole number"),
        ("convert orders.arrow a.avro --compression lz4", "none, "),
        ("convert orders.arrow -", "--to"),
        ("convert orders.arrow - --to avro --json", "--json"),
        ("convert orders.arrow a.pq --colums id", "--columns"),
        (
            "convert orders.arrow a.pq --columns totl",
            "did you mean `total`",
        ),
        (
            "convert orders.arrow a --to parqet",
            "did you mean `parquet`",
        ),
        (
            "convert orders.arrow a.pq --compression zsdt",
            "did you mean `zstd`",
        ),
        ("convert orders.arrow a.pq --compression zstd:99", "levels"),
        (
            "convert orders.arrow a.arrow --compression snappy",
            "snappy",
        ),
        (
            "convert orders.arrow a.pq --set parquet.row-grup-rows=5",
            "`parquet.row-group-rows`",
        ),
        (
            "convert orders.arrow a.pq --set max.depth=deep",
            "max.depth",
        ),
        ("convert orders.arrow a.pq --set max.depth", "KEY=VALUE"),
        ("convert orders.arrow a.pq --memory lots", "512MiB"),
        ("convert orders.arrow a.pq --memory 0", "zero"),
        ("convert orders.arrow a.pq --threads 0", "more than zero"),
        ("convert orders.arrow a --max-file-rows 0", "zero"),
        (
            "cat orders.arrow --set parquet.page-size=1mb",
            "for writing only",
        ),
        ("cat - -", "only once"),
        ("verify orders.arrow --columns totl", "did you mean `total`"),
    ] {
        let ran = scratch.fails(&format!("tailrace {args}"), 2, message);
        assert_eq!(ran.stdout, "", "{args}");
    }
    assert_eq!(scratch.names(), ["orders.arrow"]);
}

#[test]
fn input_of_another_kind_is_named() {
    let scratch = Scratch::new();
    scratch.ok("touch empty; printf 'id,name\\n1,a\\n' > table; gzip -c orders.arrow > packed");
    for command in ["schema", "info", "count", "head", "cat", "verify"] {
        for (name, what) in [
            ("empty", "is empty"),
            ("table", "CSV"),
            ("packed", "gzip"),
            ("gone", "gone"),
        ] {
            let ran = scratch.fails(&format!("tailrace {command} {name}"), 1, what);
            assert!(
                ran.stderr.starts_with(&format!("error: {name}: ")),
                "{}",
                ran.stderr
            );
        }
    }
    scratch.fails("tailrace count orders.arrow --from avro", 1, "not avro");
}

#[test]
fn the_examples_in_each_commands_help_work() {
    for command in [
        "convert",
        "schema",
        "info",
        "count",
        "head",
        "cat",
        "verify",
        "completions",
    ] {
        let scratch = Scratch::new();
        scratch.ok("mkdir -p logs .local/share/bash-completion/completions .config/fish/completions
            for name in orders.avro orders.csv orders.parquet logs/a.avro; do tailrace convert orders.arrow $name; done");
        let help = scratch.ok(&format!("tailrace {command} --help"));
        let examples = help.split_once("Examples:\n").unwrap().1;
        assert!(
            examples.starts_with(&format!("  tailrace {command} ")),
            "{examples}"
        );
        scratch.ok(&format!("{{\n{examples}}} > output"));
    }
}

#[test]
fn help_lists_every_key() {
    let help = Scratch::new().ok("tailrace convert --help");
    for (key, _) in tailrace::ReadOptions::keys().chain(tailrace::WriteOptions::keys()) {
        assert!(help.contains(key), "{key}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let script =
        "source <(tailrace completions bash); COMP_WORDS=(tailrace convert --compr); COMP_CWORD=2
        _tailrace tailrace --compr convert; echo ${COMPREPLY[@]}";
    assert_eq!(Scratch::new().ok(script), "--compression\n");
}
