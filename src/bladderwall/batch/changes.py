"""Tells what a run changed in what earlier runs had been told."""

from collections import defaultdict
from collections.abc import Iterator

from bladderwall.labels import LABELS
from bladderwall.results.records import Given, Scan


class Changes:
    """`kept` and `replaced` name the files that now hold other pixels, by what became of the earlier scan."""

    def __init__(self) -> None:
        self.kept: list[str] = []
        self.replaced: list[str] = []
        self._changed: dict[str, list[str]] = defaultdict(list)
        self._overruled: list[str] = []

    def note(self, before: Scan, after: Scan) -> None:
        """Saying something for the first time is no change."""
        if before.given is after.given:
            return
        for (name, old), new in zip(_said(before.given).items(), _said(after.given).values(), strict=True):
            if name in LABELS and new not in (old, None, "", getattr(after.labels, name)):
                self._overruled.append(f"{after.file}: {name} {getattr(after.labels, name)}, not {new}")
            elif old not in (new, None, ""):
                self._changed[name].append(f"{after.file}: {old} to {'none' if new in (None, '') else new}")

    def lines(self) -> Iterator[str]:
        sentences = {f"Changed the {name} of": examples for name, examples in self._changed.items()} | {
            "What a reader set overrules the manifest in": self._overruled,
            'Kept the earlier subject\'s results, as "(earlier)", where a new picture took the name of': self.kept,
            "A new picture replaces": self.replaced,
        }
        for sentence, examples in sentences.items():
            if examples:
                which = f"{len(examples)} scans ({examples[0]}, …)" if examples[1:] else f"1 scan ({examples[0]})"
                yield f"{sentence} {which}."


def _said(given: Given) -> dict[str, object]:
    return {name: getattr(given.labels, name) for name in LABELS} | {
        "manifest's scale": given.manifest_size and given.manifest_size.x_mm,
        "scale": given.option_size and given.option_size.x_mm,
        "ruler's ticks": given.ruler and given.ruler.tick_mm,
        "start": given.start and given.start.name,
        "series": given.series,
        "times": given.times_s,
        "baseline": ",".join(map(str, given.baseline or ())),
        "T1": ",".join(f"{region}={t1_s:g}" for region, t1_s in sorted(given.acquisition.t1_s.items())),
        "T1 map": given.t1_map and given.t1_map.name,
        "relaxivity": given.acquisition.relaxivity,
        "pulse sequence": given.acquisition.pulse_sequence,
        "TR": given.acquisition.tr_s,
        "flip angle": given.acquisition.flip_deg,
        "trace": given.trace[:8],
        "trace's offset": given.trace_offset_s,
    }
