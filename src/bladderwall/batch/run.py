"""The calls that start a batch: each opens the results folder, and settles the workers, the method and the ruler."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bladderwall.batch.matching import Matcher
from bladderwall.batch.measuring import Batch, Summary
from bladderwall.batch.plan import Options, Request, remembered_paths
from bladderwall.batch.rulers import confirm_for_batch
from bladderwall.batch.workers import Runner, Workers
from bladderwall.errors import UsageError
from bladderwall.methods import Method
from bladderwall.pipeline.job import remember_method, remembered_method
from bladderwall.reading.inputs import Paths, find_inputs
from bladderwall.reading.storage import exists
from bladderwall.results.folder import is_results_folder, only_run
from bladderwall.results.records import Given, Scan
from bladderwall.results.store import Store
from bladderwall.ultrasound.ruler import Confirmation
from bladderwall.vocabulary import Kind, Notify, Progress

_KINDS: tuple[Kind, ...] = ("ultrasound", "mri")


def _quiet(_: str) -> None:
    pass


def run_batch(
    paths: Paths,
    out: Path | str,
    options: Options | None = None,
    *,
    progress: Progress | None = None,
    notify: Notify | None = None,
    workers: Runner | None = None,
) -> Summary:
    """Measure and track whatever is new or changed, into a results folder, and write its tables.

    It starts worker processes, and needs no `if __name__ == "__main__"` guard.

    Args:
        paths: Files, and folders or zips to search in depth.
        out: The results folder, new or from an earlier run.
        options: Those of the commands `measure` and `track`.
        progress: Given the inputs done and their number.
        notify: Given a line for each input that fails, and for each warning.
        workers: Processes that were started early.

    Example:
        >>> summary = bw.run_batch("scans", "results", bw.Options(manifest="manifest.csv"), notify=print)
        >>> summary.statuses, summary.failed
    """
    options, notify = options or Options(), notify or _quiet
    wanted = [kind for kind in _KINDS if options.kind in (kind, None)]
    return _run(Request.check(paths, out, options, notify), wanted, progress, notify, workers=workers)


def register(paths: Paths, out: Path | str) -> Summary:
    """List the inputs in a results folder as `pending`, and measure nothing."""
    return _run(Request.check(paths, out, Options(), _quiet), (), None, _quiet, keep_names=True)


def resume_batch(
    out: Path | str,
    *,
    manifest: Path | str | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
) -> Summary:
    """Do what is new or changed under every path that the folder was ever given, with the settings last used.

    Args:
        out: The results folder.
        manifest: A table of labels and scales to apply.
        progress: As for `run_batch`, as is `notify`.

    Example:
        >>> bw.resume_batch("results").unchanged
    """
    with Store(out) as results:
        paths = [path for path in remembered_paths(results, results.scans()) if exists(path)]
    if not paths:
        raise UsageError(
            "the scans are no longer where they were", advice="run `bladderwall measure` on where they are now"
        )
    notify = notify or _quiet
    return _run(
        Request.check(paths, out, Options(manifest=manifest), notify), _KINDS, progress, notify, keep_names=True
    )


def _run(
    request: Request,
    kinds: Sequence[Kind],
    progress: Progress | None,
    notify: Notify,
    *,
    workers: Runner | None = None,
    keep_names: bool = False,
) -> Summary:
    with ExitStack() as stack:
        runner = workers or _runner(request.options, stack)
        results = stack.enter_context(Store(request.out, create=True))
        stack.enter_context(only_run(results.folder))
        stored, replaced = results.without_leftovers()
        matcher = Matcher(request.inputs, stored, replaced, results.folder, keep_names=keep_names)
        ruler = _confirm_ruler(request, matcher, runner, notify)
        request.remember(results, stored)
        methods = {kind: _method(request.options, results, stored, kind, notify) for kind in kinds}
        return Batch(request, results, matcher, methods, ruler, notify).run(runner, progress)


def _method(options: Options, results: Store, stored: Sequence[Scan], kind: Kind, notify: Notify) -> Method:
    """What the options name, or else what the folder's last run used."""
    method = earlier = remembered_method(results, kind)
    if options.method or options.models or options.forget:
        method = Method.of(options.method or ("auto" if options.forget else earlier.name), options.models)
    if method != earlier and any(scan.kind == kind and scan.measured for scan in stored):
        notify(f"The method changes from {earlier} to {method}. Scans that this run does not name keep their results.")
    elif method != Method() and not (options.method or options.models):
        notify(f"The method is {method}, as in the last run.")
    remember_method(results, kind, method)
    return method


def _runner(options: Options, stack: ExitStack) -> Runner:
    if options.scheduler is None:
        return stack.enter_context(Workers(options.jobs, timeout_s=options.timeout_s))
    from bladderwall.batch.cluster import Cluster

    return stack.enter_context(Cluster(options.scheduler, timeout_s=options.timeout_s))


def _confirm_ruler(request: Request, matcher: Matcher, runner: Runner, notify: Notify) -> Confirmation | None:
    if (tick_mm := request.options.ruler_tick_mm) is None:
        return None
    inputs = [(each, request.given(each, Given(), None)) for each in request.inputs if each.kind == "ultrasound"]
    ruler = confirm_for_batch(tick_mm, inputs, {} if request.options.redo else matcher.untouched, runner)
    if ruler is None:
        notify("--ruler-tick-mm was not used: no scan without a scale shows a depth ruler for sure")
    else:
        found = f"{ruler.ruler.step_px:.1f} px apart ({ruler.ruler.signature})"
        notify(f"{tick_mm:g} mm applies to the commonest ruler, with ticks {found}, and to those like it")
    return ruler


def results_beside(scans: Path) -> Path:
    return scans.with_name(f"{scans.name}-results")


def results_folder_for(named: Path, out: Path | None = None) -> Path:
    """`named` if it holds results. If it holds scans, a results folder that lists them: `out`, or one beside it."""
    if is_results_folder(named):
        if out:
            raise UsageError(f"{named} is a results folder already: leave --out out")
        return named
    named = named.resolve()
    if out is None:
        # The top of a drive has nothing beside it.
        out = results_beside(named) if named.name else Path("bladderwall-results")
    if not is_results_folder(out) and not any(found.kind for found in find_inputs([named])):
        raise UsageError(f"{named} holds neither results nor scans: `bladderwall info` says what is in it")
    return register([named], out).folder
