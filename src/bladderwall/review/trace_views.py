"""What the page is told for lining a scan up with its pressure trace."""

import numpy as np

from bladderwall.errors import UsageError
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review.serving import JsonObject, listed
from bladderwall.urodynamics.joining import Joiner

_MOST_POINTS = 20_000


def alignment(results: Store, scan: Scan) -> JsonObject:
    joiner = Joiner.for_scan(results, scan)
    if (trace := joiner.trace(scan)) is None or not scan.regions:
        raise UsageError(f"{scan.file} has no pressure trace: name one in the manifest's column `trace`")
    times_s = trace.times_s[:: -(-len(trace.times_s) // _MOST_POINTS)]
    curves = results.tallies(scan)[0].curves()
    return {
        "offset_s": joiner.offset_s(scan),
        "trace": {
            "time_s": listed(times_s, 3),
            **{name: listed(trace.at(name, times_s), 2) for name in trace.channels},
        },
        "events": trace.events,
        "scan": {
            "time_s": listed(np.nan_to_num(curves["time_s"]), 3),
            **{name: listed(curves[name], 2) for name in ("area_px", "bwt_mm")},
        },
    }
