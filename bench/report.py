"""The table of results, in Markdown."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    format: str
    more_is_better: bool = False

    def __str__(self) -> str:
        return format(self.value, self.format)

    def times_better_than(self, other: "Figure") -> float:
        return self.value / other.value if self.more_is_better else other.value / self.value


def machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {models[0] if models else platform.machine()}, {memory:.0f} GiB"


def table(ours: list[Figure], sparks: list[Figure]) -> str:
    ours_by_label = {figure.label: figure for figure in ours}
    sparks_by_label = {figure.label: figure for figure in sparks}
    rows = [["", "streaming", "Spark", "Times better"]]
    for label in ours_by_label | sparks_by_label:
        our, spark = ours_by_label.get(label), sparks_by_label.get(label)
        ratio = f"{our.times_better_than(spark):.1f}" if our and spark else ""
        rows.append([label, str(our or ""), str(spark or ""), ratio])

    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *(":".rjust(width, "-") for width in widths)])
    return "\n".join(
        "| " + " | ".join([label.ljust(first), *map(str.rjust, cells, widths)]) + " |"
        for label, *cells in rows
    )
