//! macOS lets a process open 256 files by default, however many cores it has.

use crate::support::Scratch;

#[test]
fn on_unix_jobs_on_many_files_and_threads_need_fewer() {
    let scratch = Scratch::new();
    scratch.write_noise("noise.arrow", 60, 30_000);
    let script = "ulimit -n 200; many='--threads 64'; tight='--threads 64 --memory 2MiB'
        tailrace convert noise.arrow large/ --to arrow --max-file-rows 9000 $many
        tailrace convert orders.arrow lake/ --partition-by id $many
        tailrace convert large spilled/ --max-file-rows 5000 $tight
        tailrace convert large sorted/ --sort-by noise --max-file-rows 5000 $tight
        tailrace convert lake/* lake/ --partition-by id --if-exists replace $many
        tailrace diff large spilled $many
        tailrace diff large sorted --any-order $many
        tailrace verify large lake $many | wc -l
        tailrace count large/* $many";
    let printed = scratch.ok(script);
    assert!(printed.ends_with("\n1800000\n"), "{printed}");
}
