//! CSV and JSON Lines as the output of `convert`.

use crate::support::Scratch;

const SOME: &str = "tailrace convert orders.arrow -n 1 -c id,total";

#[test]
fn cat_and_the_writer_give_the_same_lines() {
    let scratch = Scratch::new();
    let printed = scratch.ok("tailrace cat orders.arrow");
    assert_eq!(
        scratch.ok("tailrace convert orders.arrow a.json; cat a.json"),
        printed
    );
}

#[test]
fn tsv_means_tabs_unless_a_separator_is_set() {
    let scratch = Scratch::new();
    for (rest, separator) in [
        ("- --to tsv", "\t"),
        ("a.TSV.gz; gzip -dc a.TSV.gz", "\t"),
        ("d/ --to tsv; cat d/part-00000.tsv", "\t"),
        ("a.tsv --set 'csv.separator=;'; cat a.tsv", ";"),
        ("- --to csv --set out.csv.separator=tab", "\t"),
    ] {
        assert_eq!(
            scratch.ok(&format!("{SOME} {rest}")),
            "id,total\n1001,6.40\n".replace(',', separator)
        );
    }
}

#[test]
fn a_key_of_both_sides_goes_to_the_one_that_is_csv() {
    let scratch = Scratch::new();
    scratch.ok("mkdir d; echo 'a:b' > d/a.csv; echo '1:x' >> d/a.csv");
    scratch.ok("tailrace convert d/a.csv a.parquet --set csv.separator=:");
    let written = scratch.ok("tailrace convert a.parquet - --to csv --set csv.separator=/");
    assert_eq!(written, "a/b\n1/x\n");
    for input in ["d/a.csv", "d", "- --from csv"] {
        let convert = format!("tailrace convert < d/a.csv {input} - --to csv");
        scratch.fails(
            &format!("{convert} --set csv.separator=:"),
            2,
            "`in.csv.separator` or `out.csv.separator`",
        );
        let both = format!("{convert} --set in.csv.separator=: --set out.csv.separator=/");
        assert_eq!(scratch.ok(&both), written);
    }
}

#[test]
fn a_failure_reaches_the_next_program_in_a_pipe() {
    let scratch = Scratch::new();
    scratch.ok("(echo a,b; yes 1,text | head -500000 || true; echo 2,=1+1) > a.csv");
    for compression in ["none", "gzip", "zstd"] {
        let first = format!("tailrace convert a.csv - --to csv --compression {compression}");
        scratch.fails(
            &format!("{first} | tailrace convert - --from csv b.arrow"),
            1,
            "row 500001",
        );
        assert!(!scratch.path("b.arrow").exists(), "{compression}");
    }
}

#[test]
fn a_key_can_be_given_to_one_side() {
    let scratch = Scratch::new();
    scratch.fails(
        &format!("{SOME} a.csv --set in.csv.bom=true"),
        2,
        "for writing only",
    );
    scratch.fails(
        &format!("{SOME} a.csv --set out.max.depth=9"),
        2,
        "for reading only",
    );
}

#[test]
fn plain_text_may_go_to_a_terminal() {
    let scratch = Scratch::new();
    assert!(
        scratch
            .in_terminal(80, &format!("{SOME} - --to csv"))
            .stdout
            .contains("1001,6.40")
    );
    assert_eq!(
        scratch
            .in_terminal(80, &format!("{SOME} - --to csv --compression gzip"))
            .status,
        Some(2)
    );
}
