"""Puts a run's figures into the documents, beside those of the tasks that it left out."""

from dataclasses import replace

from chart import draw
from data import Data
from document import CHART, PERFORMANCE, README, RESULTS, publish, published
from report import Report, conditions_of, versions
from tasks import TASKS, Task


def kept_report(data: Data, cores: int, runs: int, tasks: list[Task]) -> Report | None:
    """What the documents say, unless all is measured again. One heading must be true of both."""
    if set(tasks) == set(TASKS.values()):
        return None
    report = Report.parse(
        published(PERFORMANCE, f"summary-{cores}"), published(RESULTS, f"details-{cores}")
    )
    peers = {peer for task in tasks for peer in task.peers}
    needed = [f"{conditions_of(data, cores, runs)};"]
    stated = {peer: version for peer, version in versions().items() if peer in report.setting}
    needed += [f"{peer} {version}" for peer, version in stated.items() if peer in peers]
    if lacking := [it for it in needed if it not in report.setting]:
        raise SystemExit(
            f"the other tasks were not measured with `{lacking[0]}` but as follows; "
            f"match that, or run every task\n{report.setting}"
        )
    added = (f", {peer} {versions()[peer]}" for peer in sorted(peers - stated.keys()))
    return replace(report, setting=f"{report.setting.removesuffix('.')}{''.join(added)}.")


def publish_speed(report: Report, kept: Report | None, cores: int) -> None:
    if kept:
        figures = kept.figures | report.figures
        report = Report(
            kept.setting,
            {task: figures[task] for task in TASKS.values() if task in figures},
        )
    publish(PERFORMANCE, f"summary-{cores}", f"{report.setting}\n\n{report.summary()}")
    publish(RESULTS, f"details-{cores}", f"{report.setting}\n\n{report.details()}")
    if cores == 2:
        publish(README, "headline", report.headline())
        draw(report, cores, CHART)
