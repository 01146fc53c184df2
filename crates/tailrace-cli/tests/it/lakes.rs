//! Writing onto a lake changes and loses nothing that it was not told to.

use crate::support::Scratch;

const ROWS: &str = "id,d,m\n1,1,007\n2,1,7\n3,2,x\n4,3,1.10\n";

fn lake(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("rows.csv", ROWS);
    scratch.ok(&format!("tailrace convert rows.csv L/ {flags}"));
    scratch
}

#[track_caller]
fn assert_refused(scratch: &Scratch, arguments: &str, message: &str) {
    let before = scratch.ok("find L -type f | sort; tailrace cat L");
    let ran = scratch.run(&format!("tailrace convert {arguments}"));
    assert!(
        ran.status != Some(0) && ran.stderr.contains(message),
        "{arguments}: {}",
        ran.stderr
    );
    assert_eq!(scratch.ok("find L -type f | sort; tailrace cat L"), before);
}

#[test]
fn a_glob_does_not_compact_away_the_files_outside_it() {
    let scratch = lake("--partition-by d --max-file-rows 1");
    for (glob, how) in [
        ("L/d=[12]/*", "replace"),
        ("L/*/*0.parquet", "replace"),
        ("L/*/*0.parquet", "replace-partitions"),
    ] {
        assert_refused(
            &scratch,
            &format!("'{glob}' L/ --partition-by d --if-exists {how}"),
            "would be lost",
        );
    }
    assert_refused(
        &lake("--max-file-rows 1"),
        "'L/*[01].parquet' L/ --if-exists replace",
        "would be lost",
    );
    assert_refused(
        &scratch,
        "L/d=1 L/ --partition-by d --if-exists replace-partitions",
        "whole lake",
    );
}

#[test]
fn a_key_of_another_type_is_refused() {
    for (kept, value) in [
        ("id <= 3", "7"),
        ("id <= 2", "7"),
        ("id = 1", "7"),
        ("id = 4", "1.0"),
    ] {
        let scratch = lake(&format!("--partition-by m --where '{kept}'"));
        scratch.write("new.csv", format!("id,d,m\n9,9,{value}\n"));
        for how in ["append", "replace-partitions"] {
            assert_refused(
                &scratch,
                &format!("new.csv L/ --partition-by m --if-exists {how}"),
                "cast the key",
            );
        }
        scratch
            .ok("tailrace convert new.csv L/ --partition-by m --if-exists append --cast m=string");
    }
}

#[test]
fn renamed_keys_do_not_replace_their_own_partitions() {
    let renaming = "--rename d=id --rename id=d --where 'id = 3'";
    let arguments = format!("L/ L/ --partition-by d,id --if-exists replace-partitions {renaming}");
    let scratch = lake("--partition-by d,id");
    assert_refused(&scratch, &arguments, "renamed keys");
}

#[test]
fn a_lake_keeps_its_format() {
    let scratch = lake("--partition-by d --to avro");
    assert_refused(
        &scratch,
        "rows.csv L/ --partition-by d --if-exists append",
        "--to avro",
    );
    assert_refused(
        &scratch,
        "rows.csv L/ --partition-by d --if-exists append --to csv",
        "--to avro",
    );
    assert!(
        scratch
            .ok("tailrace convert L L/ --partition-by d --if-exists replace; ls L/d=1")
            .ends_with(".avro\n")
    );
}

#[test]
fn on_unix_notes_stay_and_private_rows_stay_private() {
    let scratch = lake("--partition-by d");
    let notes = "1st_README 2024-notes.txt 2026-01-01.manifest.json data-2024-audit.csv";
    scratch.ok(&format!(
        "cd L/d=1; for name in {notes}; do echo note > $name; done"
    ));
    scratch.ok("tailrace convert rows.csv L/ --partition-by d --if-exists replace-partitions");
    scratch.ok(&format!("cd L/d=1; rm {notes}"));
    let modes = scratch.ok("chmod 700 L/d=1; tailrace convert L/ L/ --partition-by m --if-exists replace; stat -c %a L/*/*");
    assert_eq!(modes, "600\n".repeat(4));
}
