//! `--cast` and `--schema`.

use serde_json::json;

use crate::support::{ENDINGS, Scratch};

#[test]
fn every_command_that_reads_rows_casts() {
    let scratch = Scratch::new();
    let casts = "--cast id=TEXT --cast total=double --cast items.quantity=float32";
    for ending in ENDINGS {
        let input = format!("in.{ending} -c id,total,items.quantity {casts}");
        scratch.ok(&format!("tailrace convert orders.arrow in.{ending}"));
        scratch.ok(&format!("tailrace convert {input} out.parquet"));
        let first = json!({"id": "1001", "total": 6.4, "items": [{"quantity": 1.0}]});
        assert_eq!(scratch.json("tailrace head -n 1 out.parquet"), first);
        assert_eq!(scratch.json(&format!("tailrace cat -n 1 {input}")), first);
        let schema = scratch.json(&format!("tailrace schema {input} --json"));
        assert_eq!(schema["fields"][1]["type"], "float64");
        scratch.fails(
            &format!("tailrace verify in.{ending} --cast 'total=decimal(9,1)'"),
            1,
            "column `total`, row 3: `61.47` cannot be cast to decimal128(9, 1) exactly",
        );
    }
}

#[test]
fn a_failed_cast_publishes_nothing() {
    let scratch = Scratch::new();
    let convert = "tailrace convert orders.arrow out.parquet --cast";
    scratch.fails(&format!("{convert} id=int8"), 1, "row 1: `1001`");
    scratch.fails(&format!("{convert} totl=text"), 2, "did you mean `total`?");
    scratch.fails(&format!("{convert} id=strng"), 2, "did you mean `string`?");
    scratch.fails(&format!("{convert} id"), 2, "COLUMN=TYPE");
    assert_eq!(scratch.names(), ["orders.arrow"]);
}

#[test]
fn a_schema_comes_from_a_data_file_or_from_its_json() {
    let scratch = Scratch::new();
    scratch.ok("tailrace convert orders.arrow narrow.arrow --cast id=int16
         tailrace schema orders.arrow --json > schema.json");
    let expected = scratch.json("cat schema.json");
    for given in [
        "orders.arrow",
        "schema.json",
        "<(cat schema.json)",
        "<(cat orders.arrow)",
    ] {
        scratch.ok(&format!(
            "tailrace convert narrow.arrow out.arrow --schema {given}"
        ));
        assert_eq!(scratch.json("tailrace schema out.arrow --json"), expected);
    }
}

#[test]
fn a_written_schema_needs_only_names_and_types() {
    let scratch = Scratch::new();
    let head = "tailrace head -n 1 orders.arrow --schema given.json";
    let give = |field| scratch.write("given.json", format!("{:#}", json!({"fields": [field]})));
    give(json!({"name": "id", "type": "double"}));
    assert_eq!(scratch.json(head), json!({"id": 1001.0}));
    give(json!({"name": "id", "type": "dubble"}));
    scratch.fails(head, 2, "given.json: column `id`: `dubble` is not a type");
    give(json!({"name": "id", "typ": "double"}));
    scratch.fails(head, 2, "unknown field `typ`");
    let city = json!({"name": "city", "type": "binary"});
    give(json!({"name": "ship_to", "type": "struct<city: string>", "fields": [city]}));
    scratch.fails(head, 2, "its `type` and its `fields` disagree");
}
