"""Measure the urinary bladder and its wall in ultrasound and dynamic MRI.

Each name is imported when it is first used, so that `import bladderwall` costs nothing.
"""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING

from bladderwall.errors import (
    BladderwallError,
    ConflictError,
    NotAScanError,
    QuestionError,
    ResultsError,
    ScanError,
    UsageError,
)
from bladderwall.version import __version__

if TYPE_CHECKING:
    from bladderwall.api import Results, find_rulers, measure, track, volume
    from bladderwall.batch.demo import demo
    from bladderwall.batch.listing import Inventory, info
    from bladderwall.batch.measuring import Summary
    from bladderwall.batch.plan import Options
    from bladderwall.batch.run import resume_batch, run_batch
    from bladderwall.corrections.history import accept, align_trace, redo, reject, reopen, set_labels, undo
    from bladderwall.corrections.mri import (
        choose_baseline,
        choose_series,
        draw_region,
        draw_slice,
        outline_slice,
        remove_region,
        track_again,
    )
    from bladderwall.corrections.rulers import confirm_ruler, scans_with_like_ruler, share_ruler
    from bladderwall.corrections.ultrasound import (
        correct_calipers,
        correct_outline,
        leave_out_frames,
        outline_at,
        set_scale,
        set_scale_by_distance,
    )
    from bladderwall.evaluation.writing import evaluate
    from bladderwall.exports import export
    from bladderwall.labels import Labels
    from bladderwall.live.result import LiveResult
    from bladderwall.live.session import Live
    from bladderwall.mri.records import RegionOutline, Study
    from bladderwall.mri.relaxation import concentration, fit_t1
    from bladderwall.reading.files import read
    from bladderwall.receiving.network import Tls
    from bladderwall.receiving.sending import Sent, send
    from bladderwall.receiving.service import Receiver, receive
    from bladderwall.reports.writing import report
    from bladderwall.results.records import Reading, Scan
    from bladderwall.review.app import serve_review
    from bladderwall.scale import PixelSize, Scale
    from bladderwall.scans import Clip, Series, SliceOutline
    from bladderwall.simulation.files import save_ultrasound, save_volume
    from bladderwall.simulation.mri import simulate_study
    from bladderwall.simulation.ultrasound import simulate_clip, simulate_still, simulate_views
    from bladderwall.tables import build_tables
    from bladderwall.training import evaluate_edge_picker, train
    from bladderwall.ultrasound.records import FrameMeasurement
    from bladderwall.ultrasound.timeseries import ClipSummary, summarise
    from bladderwall.ultrasound.volume import Formula, Volume
    from bladderwall.vocabulary import Flag

__all__ = [
    "BladderwallError",
    "Clip",
    "ClipSummary",
    "ConflictError",
    "Flag",
    "Formula",
    "FrameMeasurement",
    "Inventory",
    "Labels",
    "Live",
    "LiveResult",
    "NotAScanError",
    "Options",
    "PixelSize",
    "QuestionError",
    "Reading",
    "Receiver",
    "RegionOutline",
    "Results",
    "ResultsError",
    "Scale",
    "Scan",
    "ScanError",
    "Sent",
    "Series",
    "SliceOutline",
    "Study",
    "Summary",
    "Tls",
    "UsageError",
    "Volume",
    "__version__",
    "accept",
    "align_trace",
    "build_tables",
    "choose_baseline",
    "choose_series",
    "concentration",
    "confirm_ruler",
    "correct_calipers",
    "correct_outline",
    "demo",
    "draw_region",
    "draw_slice",
    "evaluate",
    "evaluate_edge_picker",
    "export",
    "find_rulers",
    "fit_t1",
    "info",
    "leave_out_frames",
    "measure",
    "outline_at",
    "outline_slice",
    "read",
    "receive",
    "redo",
    "reject",
    "remove_region",
    "reopen",
    "report",
    "resume_batch",
    "run_batch",
    "save_ultrasound",
    "save_volume",
    "scans_with_like_ruler",
    "send",
    "serve_review",
    "set_labels",
    "set_scale",
    "set_scale_by_distance",
    "share_ruler",
    "simulate_clip",
    "simulate_still",
    "simulate_study",
    "simulate_views",
    "summarise",
    "track",
    "track_again",
    "train",
    "undo",
    "volume",
]

_MODULES = {
    "api": ("Results", "find_rulers", "measure", "track", "volume"),
    "batch.demo": ("demo",),
    "batch.listing": ("Inventory", "info"),
    "batch.plan": ("Options",),
    "batch.measuring": ("Summary",),
    "batch.run": ("resume_batch", "run_batch"),
    "corrections.history": ("accept", "align_trace", "redo", "reject", "reopen", "set_labels", "undo"),
    "corrections.mri": (
        "choose_baseline",
        "choose_series",
        "draw_region",
        "draw_slice",
        "outline_slice",
        "remove_region",
        "track_again",
    ),
    "corrections.rulers": ("confirm_ruler", "scans_with_like_ruler", "share_ruler"),
    "corrections.ultrasound": (
        "correct_calipers",
        "correct_outline",
        "leave_out_frames",
        "outline_at",
        "set_scale",
        "set_scale_by_distance",
    ),
    "evaluation.writing": ("evaluate",),
    "exports": ("export",),
    "labels": ("Labels",),
    "live.result": ("LiveResult",),
    "live.session": ("Live",),
    "mri.records": ("RegionOutline", "Study"),
    "mri.relaxation": ("concentration", "fit_t1"),
    "reading.files": ("read",),
    "receiving.network": ("Tls",),
    "receiving.sending": ("Sent", "send"),
    "receiving.service": ("Receiver", "receive"),
    "reports.writing": ("report",),
    "results.records": ("Reading", "Scan"),
    "review.app": ("serve_review",),
    "scale": ("PixelSize", "Scale"),
    "scans": ("Clip", "Series", "SliceOutline"),
    "simulation.files": ("save_ultrasound", "save_volume"),
    "simulation.mri": ("simulate_study",),
    "simulation.ultrasound": ("simulate_clip", "simulate_still", "simulate_views"),
    "tables": ("build_tables",),
    "training": ("evaluate_edge_picker", "train"),
    "ultrasound.records": ("FrameMeasurement",),
    "ultrasound.timeseries": ("ClipSummary", "summarise"),
    "ultrasound.volume": ("Formula", "Volume"),
    "vocabulary": ("Flag",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            found = getattr(import_module(f"{__name__}.{module}"), name)
            globals()[name] = (
                import_module(f"{__name__}.arguments").checked(found) if isinstance(found, FunctionType) else found
            )
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
