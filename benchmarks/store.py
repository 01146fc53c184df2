"""Times reading and writing behind a slow store, and measures memory behind a slower one."""

import subprocess

import options
from document import RESULTS, conditions, publish
from programs import SCRATCH, build, on_cores


def main() -> None:
    parser = options.with_data(__doc__)
    options.add_cores(parser)
    chosen = parser.parse_args()
    store, tailrace = build("store"), build("tailrace")
    table = str(options.data(chosen).file("lineitem", "arrow"))
    jobs = {"speed": [SCRATCH, str(chosen.runs)], "memory": [tailrace]}
    for job, arguments in jobs.items():
        with on_cores(chosen.cores):
            text = subprocess.check_output([store, job, table, *arguments], text=True).strip()
        if job == "speed":
            text = f"{conditions(chosen.cores, chosen.scale, chosen.runs)}.\n\n{text}"
        print(text, end="\n\n", flush=True)
        if chosen.publish:
            publish(RESULTS, f"store-{job}", text)


if __name__ == "__main__":
    main()
