"""Writes 500 made-up orders beside this file, as orders.arrow and orders.csv. Needs pyarrow."""

import csv
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

ORDERS = 500
STATUSES = ["placed", "shipped", "delivered", "returned"]
PLACES = [
    ("Kraków", "PL"),
    ("Lisbon", "PT"),
    ("Nairobi", "KE"),
    ("São Paulo", "BR"),
    ("Toronto", "CA"),
    ("大阪", "JP"),
]
#: Those of the CSV file, whose postcodes all look like numbers.
POSTCODES = {
    "Boston": "02134",
    "Leipzig": "04109",
    "Málaga": "29015",
    "Nice": "06000",
    "Rome": "00184",
}
CENTS = {"kettle": 3450, "mug": 899, "teapot": 2725, "tray": 1500, "whisk": 640}
NOTES = ["Leave at the door", "Ring twice", "No receipt, please"]

ITEM = pa.struct([("product", pa.string()), ("quantity", pa.int32())])
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        pa.field("placed_at", pa.timestamp("ms", "UTC"), nullable=False),
        pa.field("status", pa.dictionary(pa.int32(), pa.string())),
        pa.field("total", pa.decimal128(9, 2)),
        pa.field("weight_kg", pa.float64()),
        pa.field("gift", pa.bool_()),
        pa.field("ship_to", pa.struct([("city", pa.string()), ("country", pa.string())])),
        pa.field("items", pa.list_(ITEM)),
        pa.field("note", pa.string()),
    ]
)


def order(number: int, rng: random.Random) -> dict[str, Any]:
    opening = datetime(2025, 3, 1, tzinfo=UTC)
    products = rng.sample(sorted(CENTS), rng.randint(1, 3))
    quantities = {product: rng.randint(1, 4) for product in products}
    cents = sum(CENTS[product] * count for product, count in quantities.items())
    city, country = rng.choice(PLACES)
    return {
        "id": 1001 + number,
        "placed_at": opening + timedelta(hours=number, seconds=rng.randrange(3600)),
        "status": rng.choice(STATUSES),
        "total": Decimal(cents).scaleb(-2),
        "weight_kg": round(sum(quantities.values()) * rng.uniform(0.2, 0.9), 2),
        "gift": rng.random() < 0.15,
        "ship_to": {"city": city, "country": country},
        "items": [{"product": name, "quantity": count} for name, count in quantities.items()],
        "note": rng.choice(NOTES) if rng.random() < 0.25 else None,
    }


def write_csv(orders: list[dict[str, Any]], rng: random.Random) -> None:
    with Path(__file__).with_name("orders.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "placed_at", "city", "postcode", "total", "gift", "note"])
        for it in orders:
            city = rng.choice(sorted(POSTCODES))
            placed_at, gift = f"{it['placed_at']:%FT%TZ}", str(it["gift"]).lower()
            writer.writerow(
                [it["id"], placed_at, city, POSTCODES[city], it["total"], gift, it["note"]]
            )


def main() -> None:
    rng = random.Random(1)
    orders = [order(number, rng) for number in range(ORDERS)]
    write_csv(orders, rng)
    table = pa.Table.from_pylist(orders, SCHEMA)
    with pa.ipc.new_file(str(Path(__file__).with_name("orders.arrow")), SCHEMA) as writer:
        writer.write_table(table, max_chunksize=ORDERS // 2)


if __name__ == "__main__":
    main()
