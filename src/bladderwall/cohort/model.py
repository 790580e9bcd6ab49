"""`Cohort`: a folder's scans sorted into subjects and visits, whatever the spelling of their labels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

from bladderwall.cohort.harmless import SETTING, coded
from bladderwall.cohort.labels import loose_key
from bladderwall.cohort.stages import WORDS, Stage
from bladderwall.cohort.visits import Visit, schedule, visit_key
from bladderwall.errors import some_of
from bladderwall.labels import Labels, subject_key
from bladderwall.reading.ordering import natural_key
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.vocabulary import Flag

_NAMED, _MOST_VISITS = 3, 12


@dataclass(frozen=True, eq=False)
class Subject:
    """One person. `groups` has several only where the labels contradict each other."""

    name: str
    groups: tuple[str, ...]
    visits: dict[Visit, list[Scan]]
    """In order of time."""

    @property
    def group(self) -> str:
        return self.groups[0] if len(self.groups) == 1 else ""

    @property
    def scans(self) -> list[Scan]:
        return [scan for scans in self.visits.values() for scan in scans]

    @property
    def flags(self) -> tuple[Flag, ...]:
        no_baseline = len(self.visits) > 1 and not any(visit.is_baseline for visit in self.visits)
        raised = {Flag.SEVERAL_GROUPS: len(self.groups) > 1, Flag.NO_BASELINE: no_baseline}
        return tuple(flag for flag, holds in raised.items() if holds)


class Cohort:
    """`scans` are those that were given, each with its labels in the study's one spelling: the first that it had."""

    @classmethod
    def of(cls, results: Store, scans: Sequence[Scan] | None = None) -> Self:
        return cls(results.scans() if scans is None else scans, results.setting(SETTING, tuple[str, ...]) or ())

    def __init__(self, scans: Sequence[Scan], harmless: Collection[str] = ()) -> None:
        self.harmless = harmless
        """The labels that the user has said may be passed on."""
        self._spellings: dict[tuple[str, object], str] = {}
        by_subject: dict[str, list[Scan]] = defaultdict(list)
        for scan in scans:
            by_subject[subject_key(scan.labels.subject)].append(scan)
            self._spelled("group", loose_key(scan.labels.group), scan.labels.group)
        groups = {
            key: tuple(self._group(name) for name in stated_groups(own)) for key, own in by_subject.items() if key
        }
        self.scans = [self._settled(scan, groups.get(subject_key(scan.labels.subject))) for scan in scans]
        visits: dict[str, dict[str, list[Scan]]] = defaultdict(lambda: defaultdict(list))
        for scan in self.scans:
            if scan.labels.subject and scan.status != "skipped":
                visits[scan.labels.subject][scan.labels.visit].append(scan)
        scheduled = schedule({name: list(own) for name, own in visits.items()}, harmless)
        self.group_codes = coded([scan.labels.group for scan in self.scans], "group", harmless)
        self.subjects = [
            Subject(name, groups[subject_key(name)], {visit: visits[name][visit.name] for visit in scheduled[name]})
            for name in sorted(visits, key=natural_key)
        ]

    def narrowed(self, names: Collection[str]) -> Self:
        """Only some subjects, with the spellings and codes that they have in the whole study."""
        part, keys = copy(self), set(map(subject_key, names))
        part.scans = [scan for scan in self.scans if subject_key(scan.labels.subject) in keys]
        part.subjects = [subject for subject in self.subjects if subject_key(subject.name) in keys]
        return part

    def problems(self) -> Iterator[str]:
        """A line for each kind of slip in the labels that costs the study a value."""
        stages = (stage_of(scan) for scan in self.scans if not scan.rejected and scan.kind == "ultrasound")
        if unknown := sorted({stage.word for stage in stages if stage.kind == "unknown"}):
            typed = {scan.labels.stage: scan.own_labels.stage for scan in self.scans}
            named = _some([f'"{typed[word]}"' for word in unknown])
            yield f"The stage {named} is not understood, and counts as neither full nor voided: write {WORDS}."
        for flag in (Flag.SEVERAL_GROUPS, Flag.NO_BASELINE):
            if names := [subject.name for subject in self.subjects if flag in subject.flags]:
                yield f"{_some(names)}: {flag.in_full}."

    def describe_visits(self) -> Iterator[str]:
        """The order that was read from their names, where anybody has several."""
        visits = sorted((v for s in self.subjects if len(s.visits) > 1 for v in s.visits), key=lambda v: v.order)
        first = {visit.code for visit in visits if visit.is_baseline}
        if first:
            names = {visit.code: visit.name if visit.code.startswith("[") else visit.code for visit in visits}
            shown = [f"{name} (the baseline)" if code in first else name for code, name in names.items() if code]
            yield f"Visits, in order: {', '.join(shown[:_MOST_VISITS])}{', …' if shown[_MOST_VISITS:] else ''}."

    def _settled(self, scan: Scan, groups: tuple[str, ...] | None) -> Scan:
        own, stage = scan.labels, stage_of(scan)
        labels = replace(
            own,
            subject=self._spelled("subject", subject_key(own.subject), own.subject),
            visit=self._spelled("visit", visit_key(own.visit), own.visit),
            group=groups[0] if groups and len(groups) == 1 else self._group(own.group),
            stage=stage.word,
            filling_ml=stage.filling_ml,
        )
        return scan if labels == own else replace(scan, settled_labels=labels)

    def _group(self, name: str) -> str:
        return self._spelled("group", loose_key(name), name)

    def _spelled(self, label: str, key: object, name: str) -> str:
        return self._spellings.setdefault((label, key), name)


def stage_of(scan: Scan) -> Stage:
    return Stage.of(scan.labels.stage, scan.labels.filling_ml)


def labels_in_study(results: Store, scan: Scan) -> Labels:
    """One scan's labels with its subject's group, at less cost than a whole `Cohort`."""
    groups = stated_groups(results.scans_of(scan.labels.subject)) if scan.labels.subject else [scan.labels.group]
    return replace(scan.labels, group=groups[0] if len(groups) == 1 else "")


def occasion(labels: Labels) -> object:
    """The same for labels that name one view of one subject, visit and stage."""
    return subject_key(labels.subject), visit_key(labels.visit), Stage.of(labels.stage, labels.filling_ml), labels.view


def stated_groups(scans: Sequence[Scan]) -> list[str]:
    """One subject's group: what a reader said last, or else what the manifests say. Rejected scans come last."""
    for own in ([scan for scan in scans if not scan.rejected], scans):
        said = [(edit.time, str(edit.labels["group"])) for scan in own for edit in scan.edits if "group" in edit.labels]
        names = [name for time, name in said if time == max(said)[0]] or [scan.given.labels.group for scan in own]
        if said:  # of one scan's edits within a second, the last counts
            names = [scan.labels.group for scan in own if scan.labels.group in names] or [""]
        if (groups := list({loose_key(name): name for name in names if name}.values())) or said:
            return groups
    return []


def _some(names: Sequence[str]) -> str:
    return some_of(names, _NAMED)
