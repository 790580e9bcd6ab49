"""Undo and redo as the page asks for them: it is told what was done, and where to show it."""

from pydantic import BaseModel

from bladderwall.corrections.steps import Step, Way
from bladderwall.results.store import Store
from bladderwall.review import scan_views
from bladderwall.review.background import BackgroundTask
from bladderwall.review.serving import JsonObject
from bladderwall.vocabulary import Progress


class StepRequest(BaseModel):
    way: Way
    sure: bool = False


def view(step: Step) -> JsonObject:
    """`place` is in the first of `scans`. Its `index` counts through the page's stack of pictures."""
    scan, edit = step.scans[0], step.edit
    place: JsonObject = {}
    where = scan_views.shown_name(scan)
    layout = scan.outcome.layout
    if edit.scales:
        place = {"region": edit.scales[0].region}
    elif edit.frames and layout:
        (first, region, _), last = edit.frames[0], edit.frames[-1][0]
        place = {"index": first, "region": region}
        if layout.frame_count > 1:
            where += f", frame {first + 1}" if first == last else f", frames {first + 1} to {last + 1}"
    elif layout and layout.slices and edit.place:
        time_point, index = edit.place
        place = {"index": time_point * layout.slices + index}
        where += f", slice {index + 1}" + (f" at time point {time_point + 1}" if layout.frame_count > 1 else "")
    if len(step.scans) > 1:
        where = f"{len(step.scans)} scans"
    kept = f" It stays on {step.kept} more, which somebody has changed since." if step.kept else ""
    message = f"{'Undid' if step.way == 'undo' else 'Redid'} “{edit.action.capitalize()}” in {where}.{kept}"
    return {"message": message, "scans": [each.id for each in step.scans], "place": place}


def task(results: Store, step: Step, message: str) -> BackgroundTask:
    """For a step on many scans, which may all have to be measured again."""

    def work(progress: Progress) -> str:
        step.take(results, progress)
        return message

    return BackgroundTask(f"{step.way.capitalize()}ing", work, changes_scans=True)
