//! `convert` between files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use serde_json::json;
use tailrace::arrow_array::cast::AsArray;
use tailrace::arrow_array::{DictionaryArray, Int8Array, Int64Array, StringArray};
use tailrace::blocking::{Reader, Writer};

use crate::support::{ENDINGS, Scratch, batch};

#[test]
fn every_format_converts_to_every_other() {
    let scratch = Scratch::new();
    let rows = scratch.ok("tailrace cat orders.arrow");
    assert_eq!(rows.lines().count(), 500);
    for from in ENDINGS {
        // The input is recognised by its bytes, whatever its name.
        scratch.ok(&format!(
            "tailrace convert orders.arrow a.{from}; mv a.{from} a.csv"
        ));
        for to in ENDINGS {
            let converted = scratch.ok(&format!(
                "tailrace convert a.csv b.{to}; tailrace cat b.{to}"
            ));
            assert!(converted == rows, "{from} to {to}");
        }
    }
}

#[test]
fn on_unix_json_says_what_was_written() {
    let scratch = Scratch::new();
    let summary = scratch.json("tailrace convert orders.arrow --limit 7 'a \"b\".PQ' --json");
    let bytes = scratch.read("a \"b\".PQ").len();
    let file = json!({"path": "a \"b\".PQ", "rows": 7, "bytes": bytes, "partition": {}, "row_group_offsets": [4]});
    assert_eq!(summary, json!({"rows": 7, "bytes": bytes, "files": [file]}));
}

#[test]
fn flags_are_taken_as_people_type_them() {
    let scratch = Scratch::new();
    scratch.ok(
        "tailrace convert orders.arrow out --to Parquet --compression ZSTD:5 --memory 64mb \
        --threads 1 --limit 1,000 --set parquet.row_group_rows=200 --set batch-rows=10",
    );
    let info = &scratch.json("tailrace info out --json")["files"][0];
    assert_eq!(info["columns"][0]["codecs"], json!(["zstd"]));
    assert_eq!(info["groups"].as_array().unwrap().len(), 3);
}

#[test]
fn a_value_can_come_from_a_file() {
    let scratch = Scratch::new();
    scratch.write("note.txt", "from a file");
    scratch.ok("tailrace convert orders.arrow a.avro --set avro.metadata:a=@note.txt --set avro.metadata:b=@@b=c");
    let info = scratch.json("tailrace info a.avro --json");
    let pairs = info["files"][0]["metadata"].as_array().unwrap();
    assert!(pairs.contains(&json!({"key": "a", "value": "from a file"})));
    assert!(pairs.contains(&json!({"key": "b", "value": "@b=c"})));
    scratch.fails(
        "tailrace convert orders.arrow a.avro --set avro.metadata:a=@gone",
        1,
        "error: gone: ",
    );
}

#[test]
fn a_reader_schema_reshapes_avro() {
    let scratch = Scratch::new();
    let record = |fields| json!({"type": "record", "name": "Order", "fields": fields}).to_string();
    let id = json!({"name": "id", "type": "long"});
    scratch.write("old.avsc", record(json!([id])));
    scratch.write(
        "new.avsc",
        record(json!([{"name": "shop", "type": "string", "default": "web"}, id])),
    );
    scratch.ok("tailrace convert orders.arrow a.avro --columns id --set avro.schema=@old.avsc");
    let row = scratch
        .ok("tailrace convert a.avro b.arrow --reader-schema new.avsc; tailrace head -n1 b.arrow");
    assert_eq!(row, "{\"shop\":\"web\",\"id\":1001}\n");
}

#[test]
fn several_inputs_are_read_in_order_and_unified_on_request() {
    let scratch = Scratch::new();
    scratch.write_batches(
        "a.arrow",
        &[batch([("n", Arc::new(Int8Array::from(vec![1])))])],
    );
    let (n, s) = (Int64Array::from(vec![2]), StringArray::from(vec!["x"]));
    scratch.write_batches(
        "b.parquet",
        &[batch([("n", Arc::new(n)), ("s,t", Arc::new(s))])],
    );
    scratch.fails("tailrace convert b.parquet a.arrow c.arrow", 1, "a.arrow");
    assert!(!scratch.path("c.arrow").exists());
    let rows = scratch.ok(
        r"tailrace convert b.parquet a.arrow c.arrow --unify; tailrace cat c.arrow -c 's\,t,n'",
    );
    assert_eq!(rows, "{\"s,t\":\"x\",\"n\":2}\n{\"s,t\":null,\"n\":1}\n");
}

#[test]
fn files_roll_into_a_directory() {
    let scratch = Scratch::new();
    let convert = "tailrace convert orders.arrow parts --to avro --max-file-rows 200";
    let summary = scratch.json(&format!("{convert} --json"));
    let rows: Vec<_> = summary["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| &file["rows"])
        .collect();
    assert_eq!(rows, [200, 200, 100]);
    scratch.fails(convert, 1, "parts");
    assert_eq!(
        scratch.ok(&format!(
            "{convert} --if-exists append; tailrace count parts"
        )),
        "1000\n"
    );
    assert_eq!(
        scratch.ok(&format!(
            "{convert} --if-exists replace; tailrace count 'parts/*'"
        )),
        "500\n"
    );
}

#[test]
fn a_file_converts_onto_itself() {
    let scratch = Scratch::new();
    for ending in ENDINGS {
        let name = format!("noise.{ending}");
        scratch.write_noise(&name, 20, 5000);
        let rows = scratch.ok(&format!("tailrace cat {name}"));
        scratch.ok(&format!(
            "tailrace convert {name} {name} --compression zstd --memory 100kb"
        ));
        assert!(scratch.ok(&format!("tailrace cat {name}")) == rows);
    }
    scratch.fails(
        "tailrace convert noise.avro ./noise.avro --live",
        2,
        "replace the input",
    );
}

#[test]
fn on_unix_replacing_keeps_permissions_and_follows_a_link() {
    let scratch = Scratch::new();
    scratch.ok("mkdir real; echo old > real/a; chmod 640 real/a; ln -s real/a link.parquet");
    scratch.ok("tailrace convert orders.arrow link.parquet");
    assert!(scratch.path("link.parquet").is_symlink());
    assert_eq!(
        fs::metadata(scratch.path("real/a"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    assert_eq!(scratch.ok("tailrace count real/a; ls -A real"), "500\na\n");
    assert_eq!(
        scratch.ok("umask 027; tailrace convert orders.arrow new.avro; stat -c %a new.avro"),
        "640\n"
    );
}

#[test]
fn on_unix_a_replaced_directory_stays_as_private_as_it_was() {
    let script = "umask 022; tailrace convert orders.arrow out/; chmod 600 out/*
        tailrace convert orders.arrow out --max-file-rows 200 --if-exists replace; stat -c %a out/*";
    assert_eq!(Scratch::new().ok(script), "600\n600\n600\n");
}

#[test]
fn on_linux_replacing_gives_nobody_the_rows_of_anothers_file() {
    for (mode, setup, after) in [
        (640, "chgrp 12345 k=b/*", 600),
        (604, "chgrp 12345 k=b/*", 600),
        (644, "chgrp 12345 k=b/*", 644),
        (640, "setfacl -m u:12345:r k=b/*", 600),
        (644, "setfacl -m u:12345:- k=b/*", 600),
        // These lists differ only as the modes do.
        (660, "setfacl -m u:12345:rw */*; chmod 640 k=b/*", 640),
        (644, "chmod 750 k=b", 640),
        (644, "chgrp 12345 k=b", 644),
        (644, "chgrp 12345 k=b; chmod 750 k=b", 600),
        (644, "setfacl -m u:12345:- k=b", 600),
        (644, "setfacl -m u:12345:rwx k=b", 644),
        (640, "setfacl -m u:12345:r */*; chmod 750 k=b", 600),
        (600, "chmod 700 *; setfacl -R -m u:12345:rX .", 640),
    ] {
        let scratch = Scratch::new();
        scratch.ok("umask 022; printf 'k,v\\na,1\\nb,2\\n' >rows.csv; tailrace convert rows.csv out --partition-by k");
        let setup = format!("set -e; cd out; chmod {mode} */*; {setup}");
        if scratch.run(&setup).status != Some(0) {
            writeln!(std::io::stderr(), "skipped `{setup}`, which fails here").unwrap();
            continue;
        }
        let script = "tailrace convert out out/ --if-exists replace; stat -c %a out/*";
        assert_eq!(scratch.ok(script), format!("{after}\n"), "{setup}");
    }
}

#[test]
fn on_linux_replacing_keeps_an_access_list() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow a.avro; tailrace convert orders.arrow out/");
    if scratch.run("setfacl -m u:12345:r,o::- a.avro out/*").status != Some(0) {
        let note = "skipped access lists: they need setfacl, and a file system that has them";
        return writeln!(std::io::stderr(), "{note}").unwrap();
    }
    let lists = || scratch.ok("getfacl a.avro out/*");
    let before = lists();
    scratch.ok("tailrace convert a.avro a.avro; tailrace convert out out/ --if-exists replace");
    assert_eq!(lists(), before);
}

#[test]
fn on_linux_a_path_through_a_descriptor_is_neither_appended_to_nor_cut() {
    let scratch = Scratch::new();
    let script = "tailrace convert orders.arrow a.parquet
        tailrace convert orders.arrow /proc/self/cwd/a.parquet --limit 7; tailrace count a.parquet
        tailrace convert orders.arrow /dev/stdout --to avro --limit 3 > b; tailrace count b";
    assert_eq!(scratch.ok(script), "7\n3\n");
    scratch.fails(
        "tailrace convert orders.arrow s3:/lake/a.avro",
        2,
        "looks like a URL",
    );
}

#[test]
fn a_failure_leaves_the_older_file() {
    let scratch = Scratch::new();
    scratch.ok(
        "tailrace convert orders.arrow cut.arrows; truncate -s -100 cut.arrows; echo old > a.pq",
    );
    scratch.fails("tailrace convert cut.arrows a.pq", 1, "cut.arrows");
    scratch.fails(
        "tailrace convert orders.arrow a.pq --if-exists error",
        1,
        "exists",
    );
    assert_eq!(scratch.read("a.pq"), b"old\n");
    assert_eq!(scratch.names(), ["a.pq", "cut.arrows", "orders.arrow"]);
}

#[test]
fn salvage_reports_what_it_leaves_out() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow cut.arrows; truncate -s -100 cut.arrows");
    let ran = scratch.fails(
        "tailrace convert cut.arrows a.pq --salvage",
        3,
        "warning: cut.arrows",
    );
    assert_eq!(ran.stderr.lines().count(), 1);
    assert_eq!(scratch.ok("tailrace count a.pq"), "250\n");
    assert!(ran.stderr.contains("left out"), "{}", ran.stderr);
    scratch.fails(
        "tailrace cat cut.arrows --salvage",
        3,
        "warning: cut.arrows",
    );
    scratch.ok("tailrace convert orders.arrow a.pq --salvage");
}

#[test]
fn a_stream_without_its_end_marker_fails_verify_and_convert_says_so() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow cut.arrows; truncate -s -8 cut.arrows");
    scratch.fails("tailrace verify cut.arrows", 1, "marker");
    scratch.fails("tailrace convert cut.arrows a.pq", 0, "marker");
    assert_eq!(scratch.ok("tailrace count a.pq"), "500\n");
}

#[test]
fn an_option_that_cannot_apply_is_an_error() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow a.parquet; tailrace convert orders.arrow a.avro");
    scratch.write("a.avsc", r#"{"type": "record", "name": "A", "fields": []}"#);
    let before = scratch.names();
    for (command, hint) in [
        (
            "convert orders.arrow b.avro --set parquet.rows=0..1",
            "Parquet",
        ),
        ("count a.parquet --set parquet.rows=0..1", "rows"),
        ("cat a.parquet a.avro --set parquet.rows=0..1", "one file"),
        ("cat a.parquet --reader-schema a.avsc", "Avro"),
        ("cat a.parquet --follow", "followed"),
        (
            "convert a.avro b.avro --set parquet.row-group-rows=5",
            "Parquet",
        ),
        (
            "convert a.avro b.arrow --set ipc.dictionary-deltas=true",
            "stream",
        ),
        ("convert a.avro b.arrow --set file-prefix=x", "prefix"),
        (
            "convert a.avro b.arrow --set store.option:aws_sse_kms_key_id=k",
            "encrypted",
        ),
        ("convert a.avro b.parquet --follow", "never"),
        ("convert a.avro b/ --follow", "never"),
    ] {
        scratch.fails(&format!("tailrace {command}"), 2, hint);
    }
    assert_eq!(scratch.names(), before);
}

#[test]
fn files_that_are_named_one_by_one_are_neither_doubled_nor_lost() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow d/ --max-file-rows 200");
    scratch.fails("tailrace convert d/* d/ --if-exists append", 2, "doubled");
    scratch.fails(
        "tailrace convert d/*[01].parquet d/ --if-exists replace",
        1,
        "part-00002",
    );
    scratch.fails(
        "tailrace convert d/* d/part-00000.parquet",
        2,
        "also one of the inputs",
    );
    scratch.ok("mkdir other");
    for (command, status, message) in [
        ("other/../d/*.parquet d/ --if-exists append", 2, "doubled"),
        (
            "other/../d/part-0000{0,1}.parquet d/ --if-exists replace",
            1,
            "part-00002",
        ),
    ] {
        scratch.fails(&format!("tailrace convert {command}"), status, message);
    }
    assert_eq!(
        scratch.ok("tailrace convert d/* d/ --if-exists replace; tailrace count d"),
        "500\n"
    );
}

#[test]
fn only_a_conversion_of_all_rows_keeps_a_dictionarys_unused_values() {
    let scratch = Scratch::new();
    let values = Arc::new(StringArray::from(vec!["unused", "b", "a"]));
    let keyed = |key| DictionaryArray::new(Int8Array::from(vec![key]), values.clone());
    let options = tailrace::WriteOptions::new()
        .set("ipc.drop-unused-values", "false")
        .unwrap();
    let batches = [2, 1].map(|key| batch([("c", Arc::new(keyed(key)))]));
    let mut writer =
        Writer::create(scratch.path("in.arrows"), batches[0].schema(), options).unwrap();
    batches
        .into_iter()
        .for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
    for name in ["a.parquet", "a.arrow", "a.arrows"] {
        for (flags, expected) in [("", vec!["unused", "b", "a"]), ("--limit 1", vec!["a"])] {
            scratch.ok(&format!("tailrace convert in.arrows {name} {flags}"));
            for batch in Reader::open(scratch.path(name), tailrace::ReadOptions::new()).unwrap() {
                let values = batch.unwrap()["c"].as_any_dictionary().values().clone();
                assert_eq!(
                    values.as_string(),
                    &StringArray::from(expected.clone()),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn an_output_inside_the_input_is_refused() {
    let scratch = Scratch::new();
    scratch.ok("mkdir in; cp orders.arrow in; ln -s in link");
    for paths in [
        "in in/all.parquet",
        "in link/all.parquet",
        "./in/ in/out/",
        "'in/*' in/all.parquet",
        "in in/ --if-exists append",
    ] {
        scratch.fails(&format!("tailrace convert {paths}"), 2, "inside the input");
    }
    assert_eq!(scratch.ok("ls -A in"), "orders.arrow\n");
    // Neither of these would be read by the next run.
    scratch.ok("tailrace convert in in/_all.parquet; tailrace convert 'in/*.arrow' in/all.parquet");
}

#[test]
fn a_path_need_not_be_utf8() {
    let script = r"tailrace convert orders.arrow $'\xff.avro'; tailrace count $'\xff.avro'";
    assert_eq!(Scratch::new().ok(script), "500\n");
}

#[test]
fn a_forgotten_output_does_not_cost_the_last_input() {
    let scratch = Scratch::new();
    scratch.ok("for day in 8 9 10; do tailrace convert orders.arrow day-$day.avro; done");
    let last = scratch.read("day-9.avro");
    scratch.fails("tailrace convert *.avro", 2, "--if-exists replace");
    assert_eq!(scratch.read("day-9.avro"), last);

    let count = "tailrace convert *.avro --if-exists replace; tailrace count day-9.avro";
    assert_eq!(scratch.ok(count), "1000\n");
    scratch.ok("tailrace convert day-*.avro all.avro");
    scratch.fails(
        "tailrace convert day-*.avro all.avro",
        2,
        "--if-exists replace",
    );
    scratch.ok("tailrace convert day-8.avro all.avro");
}
