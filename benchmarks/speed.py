"""Makes the tables, times tailrace and its peers on them, checks the values, and reports."""

import sys

import options
from chart import draw
from measure import measure
from pages import kept_report, publish_speed
from report import Report
from tables import TABLES
from tasks import TASKS


def main() -> None:
    parser = options.with_data(__doc__)
    parser.add_argument(
        "--tasks",
        nargs="+",
        default=list(TASKS),
        choices=TASKS,
        metavar="TASK",
        help="of: %(choices)s",
    )
    parser.add_argument(
        "--tables",
        nargs="+",
        default=list(TABLES),
        choices=TABLES,
        metavar="TABLE",
        help="of: %(choices)s",
    )
    options.add_core_counts(parser)
    chosen = parser.parse_args()
    if chosen.publish and not set(chosen.cores) <= {1, 2}:
        parser.error("the documents hold the figures for one core and for two")
    data = options.data(chosen)
    options.OUTPUT.mkdir(parents=True, exist_ok=True)
    tasks = [TASKS[name] for name in chosen.tasks]
    kept = {it: kept_report(data, it, chosen.runs, tasks) for it in chosen.cores if chosen.publish}
    for cores in chosen.cores:
        results = measure(data, tasks, chosen.tables, cores, chosen.runs)
        for task, timings in results.items():
            for table, timing in timings.items():
                for peer, cause in timing.failures.items():
                    print(f"{peer} fails {task.name} on {table}: {cause:.200}", file=sys.stderr)
        report = Report.of(results, data, cores, chosen.runs)
        text = "\n\n".join([report.setting, report.summary(), report.details()])
        print(text, end="\n\n", flush=True)
        stem = options.OUTPUT / f"speed-{cores}"
        stem.with_suffix(".md").write_text(text + "\n")
        for suffix in (".svg", ".png"):
            draw(report, cores, stem.with_suffix(suffix))
        if chosen.publish:
            publish_speed(report, kept[cores], cores)


if __name__ == "__main__":
    main()
