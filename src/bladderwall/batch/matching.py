"""Which stored scan each input is. A scan is its pixels: it follows them when they move, and never gets new ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from bladderwall.labels import subject_key
from bladderwall.reading.inputs import Input
from bladderwall.results.records import Scan, Source
from bladderwall.results.sources import content_hash, describe, pixels_hash, stamp


class Matcher:
    """Matches one run's inputs. Only those whose size or time has changed are read."""

    def __init__(
        self, inputs: Sequence[Input], live: Sequence[Scan], replaced: Sequence[Scan], home: Path, *, keep_names: bool
    ) -> None:
        self._home, self._keep_names = home, keep_names
        self.stored = live
        """The scans in the tables as the run began."""
        self._at = {_place(scan.source): scan for scan in sorted(live, key=lambda scan: not scan.source.missing)}
        self.untouched = {
            each.name: scan
            for each in inputs
            if (scan := self._at.get(_place(each))) and _is_untouched(scan.source, each)
        }
        claimed = {scan.id for scan in self.untouched.values()}
        self.unclaimed = {scan.id: scan for scan in live if scan.id not in claimed}
        """The scans in the tables that no input has matched so far."""
        self._wanted = {_place(each) for each in inputs}
        self._replaced: dict[Path, list[Scan]] = defaultdict(list)
        for scan in replaced:
            self._replaced[_place(scan.source)].append(scan)
        self._matched: set[int] = set()
        self._by_content = defaultdict(list)
        for scan in (*self.unclaimed.values(), *replaced):
            for digest in filter(None, (scan.source.sha256, scan.source.pixels)):
                self._by_content[digest].append(scan)
        self._names = {scan.file.casefold() for scan in (live if keep_names else self.unclaimed.values())}

    def match(self, found: Input) -> tuple[Scan, Scan | None]:
        """The scan to store for an input, with id 0 if it is new, and any scan whose file now holds other pixels."""
        if scan := self.untouched.get(found.name):
            file = scan.file if self._keep_names else self._free_name(found)
            if file != scan.file or scan.source.missing:
                scan = replace(scan, file=file, source=replace(scan.source, missing=False))
            if not scan.source.pixels and (pixels := pixels_hash(found)):  # format 1 kept none
                scan = replace(scan, source=replace(scan.source, pixels=pixels))
            return scan, None

        source = describe(found, self._home)
        before = self._at.get(_place(found)) or self._same_study(found)
        before = self.unclaimed.get(before.id) if before else None
        if before and not source.sha256:
            # A file that cannot be read just now is no reason to think that it holds something else.
            source = replace(source, stamp="", sha256=before.source.sha256)
        if before and (before.source.sha256 in (source.sha256, "") or "" != source.pixels == before.source.pixels):
            scan, before = before, None
        else:
            alike = (*self._by_content[source.sha256], *self._by_content[source.pixels])
            twins = [twin for twin in alike if twin.id not in self._matched and self._has_left(twin, found)]
            scan = max(twins, key=lambda twin: _likeness(twin, found, source), default=None)
        for released in filter(None, (scan, before)):
            if self.unclaimed.pop(released.id, None):
                self._names.discard(released.file.casefold())
        if scan is None:
            return Scan(0, self._free_name(found), found.kind, source), before
        self._matched.add(scan.id)
        if scan.source.sha256 != source.sha256:  # the new header may give another scale or other times
            scan = replace(scan, automatic=replace(scan.automatic, settings_hash=""))
        return replace(scan, file=self._free_name(found), kind=found.kind, source=source), before

    def written_over(self, scan: Scan, subject: str) -> Scan | None:
        """The last scan of this subject that was set aside when `scan` took its file."""
        earlier = (old for old in self._replaced.get(_place(scan.source), [])[::-1] if old.id not in self._matched)
        return next((old for old in earlier if old.measured and subject_key(old.labels.subject) == subject), None)

    def kept(self, displaced: Scan) -> Scan:
        """A scan whose file has been written over by another's, under a name of its own."""
        names = (f"{displaced.file} (earlier{f' {number}' if number > 1 else ''})" for number in count(1))
        name = next(name for name in names if name.casefold() not in self._names)
        self._names.add(name.casefold())
        self._matched.add(displaced.id)
        return replace(displaced, file=name, source=replace(displaced.source, missing=True, stamp=""))

    def _same_study(self, found: Input) -> Scan | None:
        """A study of several files is the same one as long as any of its files are."""
        if len(found.files) < 2:
            return None
        files = set(found.files)
        studies = (scan for scan in self.unclaimed.values() if _place(scan.source) not in self._wanted)
        return next((scan for scan in studies if not files.isdisjoint(scan.source.files)), None)

    def _has_left(self, twin: Scan, found: Input) -> bool:
        """Whether `found`, with the same pixels, is this scan in a new place, as against a second copy."""
        if twin.id not in self.unclaimed:
            return True
        if not (now := stamp(twin.source.files)):
            return True
        if _place(twin.source) not in self._wanted and twin.file == found.name:
            return True
        return now != twin.source.stamp and content_hash(twin.source.files) != twin.source.sha256

    def _free_name(self, found: Input) -> str:
        """The input's name, with parent folders added for as long as another scan has it."""
        parents = list(found.path.parts[1 : -len(found.name.split("/"))])
        name, numbers = found.name, count(2)
        while name.casefold() in self._names:
            name = f"{parents.pop()}/{name}" if parents else f"{found.name} ({next(numbers)})"
        self._names.add(name.casefold())
        return name


def _is_untouched(source: Source, found: Input) -> bool:
    """A later release may know a format that an earlier one passed over."""
    return bool(source.sha256) and source.format == found.format and source.stamp == stamp(found.files)


def _place(source: Source | Input) -> Path:
    return source.files[0] if source.files else source.path


def _likeness(twin: Scan, found: Input, source: Source) -> tuple[bool, ...]:
    """Among copies of one picture, each keeps its own corrections by its name."""
    return twin.source.sha256 == source.sha256, twin.file == found.name, twin.source.path.name == found.path.name
