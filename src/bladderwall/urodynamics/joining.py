"""Keeps traces in the results folder, and finds each scan's place in its trace."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from bladderwall.errors import some_of
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.urodynamics.trace import Floats, Trace
from bladderwall.vocabulary import Flag


def keep_trace(results: Store, sha256: str, trace: Trace) -> None:
    """Tables are derived from the folder alone, so it holds its own copy."""
    results.remember(f"trace {sha256}", trace)


class Joiner:
    """Times are never taken from another trace's scans, nor from those that were rejected."""

    @classmethod
    def for_scan(cls, results: Store, scan: Scan) -> Self:
        """The other scans are loaded only if this one needs them to find its place."""
        return cls(results, results.scans() if scan.given.trace and scan.trace_offset_s is None else ())

    def __init__(self, results: Store, scans: Iterable[Scan]) -> None:
        self._results = results
        self._traces: dict[str, Trace | None] = {}
        self._anchors: dict[str, list[tuple[float, float]]] = {}
        for scan in scans:
            if scan.trace_offset_s is not None and scan.given.clock_s is not None and not scan.rejected:
                self._anchors.setdefault(scan.given.trace, []).append((scan.given.clock_s, scan.trace_offset_s))

    def trace(self, scan: Scan) -> Trace | None:
        if (key := scan.given.trace) not in self._traces:
            self._traces[key] = self._results.setting(f"trace {key}", Trace) if key else None
        return self._traces[key]

    def offset_s(self, scan: Scan) -> float | None:
        """The trace's time at the first frame: as stated, or by the scanner's clock from the nearest stated scan."""
        if scan.trace_offset_s is not None or not scan.given.trace:
            return scan.trace_offset_s
        if (own_s := scan.given.clock_s) is None or scan.given.trace not in self._anchors:
            return None
        clock_s, offset_s = min(self._anchors[scan.given.trace], key=lambda anchor: abs(anchor[0] - own_s))
        return offset_s + own_s - clock_s

    def times_s(self, scan: Scan, frame_times_s: Floats) -> Floats:
        """Some frames' times in the trace. NaN where they are not known."""
        is_still = scan.outcome.layout is not None and scan.outcome.layout.frame_count == 1
        if (offset_s := self.offset_s(scan)) is None:
            return np.full_like(frame_times_s, np.nan)
        return np.full_like(frame_times_s, offset_s) if is_still else frame_times_s + offset_s

    def flags(self, scan: Scan, frame_times_s: Floats) -> tuple[Flag, ...]:
        if (trace := self.trace(scan)) is None:
            return ()
        times_s = self.times_s(scan, frame_times_s)
        if np.isnan(times_s).all():
            return (Flag.TRACE_NOT_ALIGNED,)
        return () if ((times_s >= trace.times_s[0]) & (times_s <= trace.times_s[-1])).any() else (Flag.OUTSIDE_TRACE,)

    def problems(self, scans: Iterable[Scan]) -> Iterator[str]:
        """A line for each reason that some of these scans get no pressure from their trace."""
        files: dict[Flag, list[str]] = {}
        for scan in scans:
            if scan.given.trace and scan.kind == "ultrasound" and scan.counts:
                for flag in self.flags(scan, self._results.tallies(scan)[0].curves()["time_s"]):
                    files.setdefault(flag, []).append(scan.file)
        for flag, names in files.items():
            yield f"{some_of(names)}: {flag.in_full}"
