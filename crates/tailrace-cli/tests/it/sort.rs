//! `--sort-by`.

use std::io::Write;

use crate::support::Scratch;

#[test]
fn a_limit_takes_the_top_rows_in_every_command() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "a,b\n1,x\n3,y\n,z\n2,w\n");
    let top = "{\"n\":3}\n{\"n\":2}\n";
    let steps = "--columns a --rename a=n --sort-by 'n desc' --limit 2";
    assert_eq!(scratch.ok(&format!("tailrace head in.csv {steps}")), top);
    scratch.ok(&format!("tailrace convert in.csv out.parquet {steps}"));
    assert_eq!(scratch.ok("tailrace cat out.parquet"), top);
    assert!(scratch.ok("tailrace info out.parquet").contains("n desc"));
    assert_eq!(
        scratch
            .ok("cat in.csv | tailrace convert - - --from csv --to csv --sort-by 'a nulls first'"),
        "a,b\n,z\n1,x\n2,w\n3,y\n"
    );
}

#[test]
fn on_unix_a_full_spill_directory_leaves_nothing_behind() {
    let scratch = Scratch::new();
    scratch.write_noise("in.arrow", 20, 10_000);
    let sort = "tailrace convert in.arrow out.parquet --sort-by noise --memory 1MiB \
                --set spill-directory=disk || echo $?; ls -A disk";
    // The mount is private to the script, and goes away with it.
    let mounted = |script: &str| {
        format!("unshare -rm bash -ec 'mount -t tmpfs -o size=200k none disk; {script}'")
    };
    scratch.ok("mkdir disk");
    let mut scripts = vec![format!("ulimit -f 100; {sort}")];
    match scratch.run(&mounted("true")).status {
        Some(0) => scripts.push(mounted(sort)),
        _ => writeln!(
            std::io::stderr(),
            "skipped the full disk: this user may not mount a tmpfs"
        )
        .unwrap(),
    }
    let before = scratch.names();
    for script in scripts {
        let ran = scratch.fails(&script, 0, "disk (the option `spill-directory` moves it)");
        assert_eq!((ran.stdout.as_str(), &scratch.names()), ("1\n", &before));
    }
}
