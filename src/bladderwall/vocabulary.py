"""The words that every part shares, each declared once: statuses, flags, causes of failure and actions.

The tables, the report, the pages and the manual all take their wording from here.
"""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Literal, Self, TypeAlias

Kind: TypeAlias = Literal["ultrasound", "mri"]
Status: TypeAlias = Literal["ok", "doubtful", "no_bladder", "needs_start", "updating", "pending", "skipped", "failed"]
Verdict: TypeAlias = Literal["unreviewed", "accepted", "rejected"]
Notify: TypeAlias = Callable[[str], None]
"""Given a line for a person to read."""
Progress: TypeAlias = Callable[[float, int], None]
"""Given how much is done, and the total."""

STATUSES: dict[Status, str] = {
    "ok": "Measured",
    "doubtful": "Doubtful until a reader accepts it",
    "no_bladder": "No bladder found",
    "needs_start": "Needs a first outline",
    "updating": "A correction has yet to reach the whole study",
    "pending": "Not measured yet",
    "skipped": "Not a scan",
    "failed": "Could not be read",
}
MEASURED: tuple[Status, ...] = ("ok", "doubtful", "no_bladder")
"""The statuses of a scan that has a result, the best first."""


def best_status(statuses: Iterable[Status]) -> Status:
    """That of some frames together. It reads no further than the first that is `ok`."""
    best: Status = "no_bladder"
    for status in statuses:
        if status == "ok":
            return status
        if status == "doubtful":
            best = status
    return best


class Flag(StrEnum):
    """Why a value is missing or needs care. `advice` is the way out on the command line, where there is one.

    Example:
        >>> bw.Flag("no_wall").sentence
    """

    sentence: str
    advice: str

    def __new__(cls, word: str, sentence: str = "", advice: str = "") -> Self:
        flag = str.__new__(cls, word)
        flag._value_, flag.sentence, flag.advice = word, sentence, advice
        return flag

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def in_full(self) -> str:
        return f"{self.sentence}. {self.advice}" if self.advice else self.sentence

    DOUBTFUL = (
        "doubtful",
        "The outline may be wrong or may not be a bladder, so its values count only once a reader accepts it",
        "Look at it in `review`",
    )
    NO_SCALE = "no_scale", "There is no scale, so no millimetres", "Pass --mm-per-pixel, or set it in `review`"
    RULER_UNCONFIRMED = (
        "ruler_unconfirmed",
        "The depth ruler gives no scale until somebody says what its ticks stand for",
        "Pass --ruler-tick-mm, or confirm it in `review`",
    )
    REGIONS_OUTSIDE_PICTURE = (
        "regions_outside_picture",
        "The picture was cropped, shrunk or enlarged, so the file's own scale does not hold",
    )
    SPACING_CONFLICT = "spacing_conflict", "The file states two scales; that of its ultrasound regions is used"
    DEPTH_CHANGED = "depth_changed", "The depth or zoom has changed, so the first scale no longer holds"
    SCALE_IN_DOUBT = "scale_in_doubt", "The depth or zoom may be changing, so there are no millimetres"
    UNLIKELY_SCALE = (
        "unlikely_scale",
        "The scale that was given makes the bladder far too small or too large",
        "Give it in millimetres, not centimetres or pixels",
    )
    PROBE_SIDE_UNSURE = (
        "probe_side_unsure",
        "The probe was taken to be at the top but may not be, and then the wall that was measured is not the front one",
        "Look at it in `review`",
    )
    PERHAPS_PHOTO = (
        "perhaps_photo",
        "The picture may be a photo of a screen, where glare and perspective spoil any measurement",
        "If it is, export the scan from the scanner",
    )
    SCAN_AREA_UNSURE = (
        "scan_area_unsure",
        "The scan's edge is unclear, so the wall's depth may be wrong, and pictures show only the bladder",
    )
    CUT_BY_EDGE = "cut_by_edge", "The bladder is cut by the edge of the scan, so areas and volumes are too small"
    FRONT_WALL_ONLY = "front_wall_only", "Only the front wall is in view, so the area is not the bladder's"
    NO_WALL = "no_wall", "The wall could not be made out"
    TEXT_ON_WALL = "text_on_wall", "Lettering lies on the front wall, so there is no thickness"
    LINE_IN_LUMEN = (
        "line_in_lumen",
        "A line as bright as the wall runs just inside the outline, which may have taken in dark muscle",
        "Look at it in `review`",
    )
    WALL_AT_LIMIT = "wall_at_limit", "The search for the wall ended at its own limit, so there is no thickness"
    WALL_UNCERTAIN = "wall_uncertain", "The wall's thickness is uncertain by more than 0.5 mm"
    LAYERS_UNRESOLVED = "layers_unresolved", "The wall's layers are not resolved, so there is no detrusor thickness"
    REPEATED_FRAME = "repeated_frame", "The picture was frozen, and counts only once in summaries"
    LEFT_OUT = "left_out", "A reader left out a stretch of frames, which have no values"

    NO_BLADDER = "no_bladder", "One of the two views shows no bladder, so there is no volume"
    SEVERAL_VIEWS = (
        "several_views",
        "Several scans of one view share their labels, so there is no volume",
        "Accept one of each in `review`, or give each pair its own stage",
    )
    VIEWS_NOT_STATED = "views_not_stated", "Two views share a screen, and nobody said which is which"
    VIEWS_DISAGREE = (
        "views_disagree",
        "Two views of one bladder differ in wall thickness by more than their uncertainties allow",
        "Check both walls in `review`",
    )
    UNKNOWN_STAGE = (
        "unknown_stage",
        "A scan's stage is not understood, so it counts in none of the visit's values",
        "Write full, voided, or a filling such as 200 ml",
    )
    SEVERAL_GROUPS = (
        "several_groups",
        "The subject's scans name different groups, so the subject is in none",
        "Correct the manifest, or set the group in `review`",
    )
    NO_BASELINE = (
        "no_baseline",
        "None of the subject's visits is known to be the baseline, so no change is given",
        "Name it `baseline`, or number the visits",
    )
    TRACE_NOT_ALIGNED = (
        "trace_not_aligned",
        "The scan's time in its pressure trace is not known, so it has no pressure",
        "Give `trace_offset_s`, or line them up in `review`",
    )
    OUTSIDE_TRACE = "outside_trace", "The scan lies wholly outside its trace, so it has no pressure", "Check its offset"
    NO_COMPLIANCE = (
        "no_compliance",
        "The filling is too small, is broken by a void, ends in a steep climb like a contraction's, or hardly raises "
        "Pdet, so there is no compliance",
    )
    PROBE_MOVED = "probe_moved", "The probe seems to have moved during the clip, so there is no strain"
    RESIDUAL_ABOVE_FULL = "residual_above_full", "The bladder held more after voiding than before"

    LOST_TRACKING = "lost_tracking", "Tracking may have lost the bladder", "Correct the doubtful slices in `review`"
    SLICES_MISSING = (
        "slices_missing",
        "The outlines end abruptly, so part of the bladder is probably left out",
        "With the paper's method, outline every slice",
    )
    START_WAS_LUMEN = (
        "start_was_lumen",
        "The start outline follows the wall's inner edge, so it was taken as the lumen and the outer edge was found",
    )
    ON_INNER_EDGE = (
        "on_inner_edge",
        "The drawn outline seems to follow the wall's inner edge, so urine would count as wall",
        "Draw the outer edge in `review`",
    )
    BLADDER_UNSURE = (
        "bladder_unsure",
        "What was found with no outline is small, faint, or not the only thing that looks like a bladder",
        "Accept it or outline a slice in `review`, or pass --start",
    )
    BLADDER_ELSEWHERE = (
        "bladder_elsewhere",
        "The outline may be of another organ, since something else in the series looks more like a bladder",
        "Check the outline in `review`",
    )
    SINGLE_SLICE = "single_slice", "There is one slice only, so volumes are those of that slice"
    WALL_UNRESOLVED = (
        "wall_unresolved",
        "The wall is too thin or too faint to read, so some or all of its corrected enhancement is left empty",
        "Check its edges in `review`, or scan with smaller pixels",
    )
    WALL_CHANGES = (
        "wall_changes",
        "The outlined wall changes its volume, as if it took in fat or urine, so it has no corrected enhancement",
        "Correct both edges in `review`, on several slices where its thickness jumps",
    )
    BASELINE_HAS_CONTRAST = (
        "baseline_has_contrast",
        "The baseline seems to hold contrast already",
        "Add the scan from before contrast, or name it with --baseline",
    )
    STARTS_UNSTEADY = (
        "starts_unsteady",
        "The first time points were probably taken before the signal had settled, so the baseline follows them",
    )
    BASELINE_UNSTEADY = (
        "baseline_unsteady",
        "The baseline was probably taken before the signal had settled, so enhancement can be far off",
        "Name a later one with --baseline, if contrast had not arrived by then",
    )
    WALL_THIN = "wall_thin", "The wall is thinner than the voxels resolve, so its thickness and volume are rough"
    READS_LOW = (
        "reads_low",
        "The wall spans under 2.5 pixels, so its enhancement tends to read low, at times by a third or more",
        "Scan with smaller pixels",
    )
    OUTSIDE_SCAN = "outside_scan", "A half of the wall lies largely outside the scan, so it has no values"
    NO_BASELINE_SIGNAL = (
        "no_baseline_signal",
        "The region has no signal at the baseline, so there is no enhancement",
        "Outline it there in `review`",
    )
    STILL_RISING = "still_rising", "The curve is still rising at its end, so there is no time to peak"
    NO_ENHANCEMENT = (
        "no_enhancement",
        "No rise stands out from the noise, so there is no time to peak, skewness or kurtosis",
    )
    NO_SEQUENCE = (
        "no_sequence",
        "There is no ΔR1, which needs a spoiled gradient echo or a spin echo, with its TR and flip angle",
        "If it is one, give --pulse-sequence, --tr-s and --flip-deg",
    )
    NO_T1 = (
        "no_t1",
        "The region's T1 before contrast is not known, so there is no ΔR1",
        "Give --t1-map, or --t1-s with the region's name, as in wall=1.4,lumen=3.5",
    )
    T1_UNFIT = (
        "t1_unfit",
        "The T1 map or flip-angle series does not fit the region, as when the bladder has moved, so there is no ΔR1",
        "Give --t1-s",
    )
    SIGNAL_SATURATED = "signal_saturated", "The signal nears the most that the sequence gives, so there is no ΔR1 then"
    TIMES_UNKNOWN = (
        "times_unknown",
        "The files give no times, so there is no slope, time to peak or area under the curve",
        "Give them with `track --times`, or in the manifest",
    )
    ORDER_ASSUMED = "order_assumed", "The time points are in the order of their numbers or names, not of a clock"
    CLOCK_CONTRADICTS_ORDER = (
        "clock_contradicts_order",
        "The clock contradicts the numbers of the time points, as after de-identifying, so only the numbers are used",
    )
    TIME_POINT_MISSING = "time_point_missing", "The numbers of the time points have a gap"
    MERGED_SERIES = "merged_series", "Several series were joined into one study"
    SIMILAR_SERIES_LEFT_OUT = (
        "similar_series_left_out",
        "A series of the same sequence lies on other slices, and was left out",
        "Check that it is not the baseline",
    )
    ORIENTATION_UNKNOWN = (
        "orientation_unknown",
        "The file states no orientation, so the halves of the wall have no values",
    )
    TWO_POSITIONS = (
        "two_positions",
        "A file's sform and qform differ, so any outline is matched by the one that it shares with the series",
        "Check the outline in `review`",
    )

    INPUT_MISSING = "input_missing", "The file is no longer where, or what, it was when measured; its results are kept"
    INPUT_CHANGED = "input_changed", "The file's content changed after a reader worked on it, so check that work"
    CHANGED_SINCE_ACCEPTED = (
        "changed_since_accepted",
        "A later run used another method, model, release or scale; the accepted lines count, at the newest scale",
    )
    OUTDATED_IN_PACS = (
        "outdated_in_pacs",
        "It has changed since it was sent to a PACS, which holds the earlier results until they are deleted there",
    )


EVERYDAY_FLAGS = frozenset({Flag.LAYERS_UNRESOLVED, Flag.FRONT_WALL_ONLY, Flag.MERGED_SERIES, Flag.STARTS_UNSTEADY})
"""These tell how a scan was taken, and are no reason to look at it sooner."""
WALL_FLAGS = frozenset(
    {
        Flag.NO_WALL,
        Flag.TEXT_ON_WALL,
        Flag.LINE_IN_LUMEN,
        Flag.WALL_AT_LIMIT,
        Flag.WALL_UNCERTAIN,
        Flag.LAYERS_UNRESOLVED,
    }
)
"""These belong to one measurement of the wall, and go when it is replaced."""


class Gap(StrEnum):
    """Why a visit lacks a value."""

    NO_SCAN = "no_scan"
    UNKNOWN_STAGE = "unknown_stage"
    NOT_MEASURED = "not_measured"
    REJECTED = "rejected"
    DOUBTFUL = "doubtful"
    NO_BLADDER = "no_bladder"
    NO_SCALE = "no_scale"
    NO_VIEW = "no_view"
    NO_TRANSVERSE = "no_transverse"
    NO_SAGITTAL = "no_sagittal"
    SEVERAL_VIEWS = "several_views"
    NOT_PAIRED = "not_paired"
    FRONT_WALL_ONLY = "front_wall_only"
    NO_WALL = "no_wall"


GAPS = {
    Gap.NO_SCAN: "No scan at this stage",
    Gap.UNKNOWN_STAGE: "Stage not understood",
    Gap.NOT_MEASURED: "Not measured",
    Gap.REJECTED: "Rejected",
    Gap.DOUBTFUL: "Doubtful until accepted",
    Gap.NO_BLADDER: "No bladder found",
    Gap.NO_SCALE: "No scale",
    Gap.NO_VIEW: "View not stated",
    Gap.NO_TRANSVERSE: "No transverse view",
    Gap.NO_SAGITTAL: "No sagittal view",
    Gap.SEVERAL_VIEWS: "Several scans of one view",
    Gap.NOT_PAIRED: "Views at different stages or fillings",
    Gap.FRONT_WALL_ONLY: "Only the front wall in view",
    Gap.NO_WALL: "Wall not made out",
}


class Cause(StrEnum):
    """Why a scan failed. A failure's own message names files and series, so only this is passed on."""

    DAMAGED = "damaged"
    UNSUPPORTED = "unsupported"
    PHOTO = "photo"
    TOO_LARGE = "too_large"
    UNREACHABLE = "unreachable"
    CHANGED = "changed"
    INCOMPLETE = "incomplete"
    START_OUTLINE = "start_outline"
    SETTING = "setting"
    STALLED = "stalled"
    FAULT = "fault"
    OTHER = "other"


CAUSES = {
    Cause.DAMAGED: "the file is empty, truncated or damaged",
    Cause.UNSUPPORTED: "its kind is not supported",
    Cause.PHOTO: "it is a photo of a screen",
    Cause.TOO_LARGE: "it is past a limit on size",
    Cause.UNREACHABLE: "the file could not be opened",
    Cause.CHANGED: "the file has changed since it was measured",
    Cause.INCOMPLETE: "its slices, time points or series are incomplete or ambiguous",
    Cause.START_OUTLINE: "its start outline could not be used",
    Cause.SETTING: "the times, baseline or series that were given do not fit it",
    Cause.STALLED: "the work on it stopped making progress",
    Cause.FAULT: "the software failed on it, and the file may be sound",
    Cause.OTHER: "see files.csv",
}


class Action(StrEnum):
    """What one step of a reader's work did."""

    OUTLINE = "outline"
    NO_BLADDER = "no bladder"
    LEAVE_OUT = "leave out"
    OUTLINE_AND_WALL = "outline and wall"
    """Drew an outline far from the calipers, which gave way to a new wall."""
    CALIPERS = "calipers"
    SCALE = "scale"
    RULER = "ruler"
    LIKE_RULER = "like ruler"
    """Took the scale from what was said of another scan's ruler."""
    LABELS = "labels"
    TRACE = "trace"
    """Set the scan's time in its pressure trace."""
    ACCEPT = "accept"
    REJECT = "reject"
    REOPEN = "reopen"
    START = "start"
    """Gave an MRI study its first outline. What is tracked from it is automatic."""
    REGION = "region"
    """Drew, changed or removed a growth or a named region in an MRI study."""
    TRACK_AGAIN = "track again"
    BASELINE = "baseline"
    SERIES = "series"
    CURVES = "curves"
    """Brought a corrected MRI study's curves into line with new times, a new baseline or new settings."""


CLEARING_ACTIONS = frozenset({Action.NO_BLADDER, Action.LEAVE_OUT, Action.OUTLINE_AND_WALL})
"""These do away with what a person had placed on a frame before."""
