"""Times the portable kernels against arrow-rs, and our Snappy and LZ4 against snap and lz4_flex."""

import os
import subprocess
from dataclasses import replace
from statistics import geometric_mean

import options
from data import AVRO_BLOCK_SIZE, Data
from document import PERFORMANCE, conditions, publish, table
from measure import measure
from programs import build
from tables import TABLES
from tasks import OURS_IN_RUST, ROW_TABLES, TASKS

#: The codec, the files' extension, their tables, and about as many bytes as that format compresses.
CODEC_JOBS = {
    "Snappy, Avro blocks": ("snappy", "avro", ROW_TABLES, AVRO_BLOCK_SIZE),
    "Snappy, Parquet pages": ("snappy", "plain.parquet", tuple(TABLES), 1 << 20),
    "LZ4, IPC buffers": ("lz4", "arrow", tuple(TABLES), 512 << 10),
}


def spread(ratios: dict[str, float]) -> str:
    """The geometric mean, and in brackets the worst table."""
    worst = min(ratios, key=ratios.__getitem__)
    return f"{geometric_mean(ratios.values()):.2f}× ({ratios[worst]:.2f}×, `{worst}`)"


def against_arrow_rs(data: Data, cores: list[int], runs: int) -> str:
    os.environ["TAILRACE_CPU"] = "portable"
    tasks = [replace(it, peers=("arrow-rs",)) for it in TASKS.values() if "arrow-rs" in it.peers]
    rows = {task: [task.title] for task in tasks}
    for count in cores:
        for task, timings in measure(data, tasks, list(TABLES), count, runs).items():
            ratios = {name: it.ratio("arrow-rs", OURS_IN_RUST) for name, it in timings.items()}
            rows[task].append(spread(ratios))
    header = (f"On {count} core{'s' if count > 1 else ''}" for count in cores)
    return table(["Portable, against arrow-rs", *header], rows.values())


def against_codecs(data: Data, runs: int) -> str:
    timer, rows = build("timer"), []
    for title, (codec, extension, tables, block_bytes) in CODEC_JOBS.items():
        for cpu in ("vector", "portable"):
            compressing, decompressing, sizes = {}, {}, []
            for name in tables:
                path = data.file(name, extension)
                command = [timer, "codec", codec, str(path), str(block_bytes), str(runs)]
                printed = subprocess.check_output(command, env=os.environ | {"TAILRACE_CPU": cpu})
                figures = [float(it) for it in printed.split()]
                compressing[name] = figures[1] / figures[0]
                decompressing[name] = figures[3] / figures[2]
                sizes.append(figures[4] / figures[5])
            size = f"{min(sizes):.2f}× to {max(sizes):.2f}×"
            rows.append([title, cpu, spread(compressing), spread(decompressing), size])
    header = ["Against snap and lz4_flex", "Kernels", "Compress", "Decompress", "Size"]
    return table(header, rows, 2)


def main() -> None:
    parser = options.with_data(__doc__)
    options.add_core_counts(parser)
    chosen = parser.parse_args()
    data = options.data(chosen)
    text = "\n\n".join(
        [
            f"{conditions(max(chosen.cores), data.scale, chosen.runs)}.",
            against_arrow_rs(data, chosen.cores, chosen.runs),
            against_codecs(data, chosen.runs),
        ]
    )
    print(text)
    if chosen.publish:
        publish(PERFORMANCE, "portable", text)


if __name__ == "__main__":
    main()
