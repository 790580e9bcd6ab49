"""From results folders and readers' work to every comparison between them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from bladderwall.annotations.blind import blind_passes
from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.masks import Legend, mask_reader
from bladderwall.annotations.raters import Rater
from bladderwall.annotations.stored import ACCEPTED, Stored
from bladderwall.annotations.tables import table_readers
from bladderwall.errors import UsageError
from bladderwall.evaluation import accounting, measurements, shapes
from bladderwall.evaluation.statistics import FEWEST_SUBJECTS
from bladderwall.labels import reader_key
from bladderwall.reading.inputs import Paths, as_paths
from bladderwall.tables.spreadsheet import Row
from bladderwall.vocabulary import Progress

MaskFolders: TypeAlias = Paths | Mapping[str, Paths]


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """Whom to compare the results with. Blind readings in the results folders always count."""

    masks: Sequence[tuple[str, Path]] = ()
    """Each reader's name and folder. A name that comes again is a repeat reading."""
    tables: Sequence[Path] = ()
    legend: Legend = field(default_factory=Legend)
    against_accepted: bool = False
    corrected: bool = False
    include_training_subjects: bool = False


@dataclass(frozen=True, eq=False)
class Comparisons:
    """All the comparisons on one modality, which are never pooled with those on the other."""

    modality: str
    readers: Sequence[Rater]
    subjects: Mapping[str, str]
    values: Sequence[measurements.ValueComparison]
    shapes: Sequence[shapes.ShapeComparison]


@dataclass(frozen=True, eq=False)
class Evaluation:
    modalities: Sequence[Comparisons]
    accounts: Mapping[str, list[Row]]
    """The tables of scans, of blind readings and of times, by their names."""
    notes: Sequence[str]
    """What was scored, what was left out, and what weakens the figures."""


def compare(catalogue: Catalogue, options: EvaluationOptions, progress: Progress | None = None) -> Evaluation:
    """Check all the input, then compare every pair of raters."""
    if options.corrected and options.against_accepted:
        raise UsageError("--corrected with --against-accepted would compare the corrections with themselves")
    stored = [
        Stored(results, held, corrected=options.corrected)
        for results, held in zip(catalogue.folders, catalogue.held, strict=True)
    ]
    readers = gather_readers(catalogue, options)
    passes = [each for results in catalogue.folders for each in blind_passes(results)]
    if not readers and len(stored) == 1:
        raise UsageError(
            "there is nothing to compare with: give --masks or --table, name a second results folder, "
            "or finish some blind readings in `bladderwall review`"
        )
    files = {item.file for reader in readers for item in reader.items} if readers else set(catalogue.scans)
    catalogue.check_same_scans(files)
    learned = set() if options.include_training_subjects else catalogue.learned_from(files)
    if learned == files:
        raise UsageError(
            "the model learned from every one of these subjects: evaluate it on others, "
            "or pass --include-training-subjects for a score that flatters it"
        )
    files -= learned
    names, modalities = _method_names(catalogue, files, readers), []
    answers = [Rater(name) for name in names]
    for modality in ("ultrasound", "mri"):
        if own := {file for file in files if (catalogue.scans[file].kind or "ultrasound") == modality}:
            people, subjects = [reader.on(own) for reader in readers], catalogue.resampling_units(own)
            asked = people or [each.everything("", sorted(own)) for each in stored]
            methods = [each.answering(name, asked) for each, name in zip(stored, names, strict=True)]
            values = measurements.compare_values(methods, people, subjects)
            outlines = shapes.compare_shapes(methods, people, subjects, catalogue.grid, progress)
            modalities.append(Comparisons(modality, people, subjects, values, outlines))
            for answered, method in zip(answers, methods, strict=True):
                answered.absorb(method)
    raters = [*map(Stored.completed, stored, answers), *(reader.on(files) for reader in readers)]
    accounts = {
        "scans": list(accounting.scan_rows(raters, passes, catalogue)),
        "readings": list(accounting.reading_rows(passes, catalogue)),
        "time": list(accounting.study_times(passes, catalogue, files)),
    }
    scored, *others = _notes(catalogue, options, names, files, learned)
    unshared = accounting.unshared_notes([reader.on(files) for reader in readers], catalogue)
    return Evaluation(modalities, accounts, [scored, *accounting.reading_notes(passes), *unshared, *others])


def gather_readers(catalogue: Catalogue, options: EvaluationOptions) -> list[Rater]:
    """One rater for each name and repeat, be its work in masks, in tables or in the results folder."""
    stored = Stored(catalogue.folders[0], catalogue.held[0], corrected=True)
    found = [each.rater for results in catalogue.folders for each in blind_passes(results) if each.rater.items]
    if strays := sorted({item.file for reader in found for item in reader.items} - set(catalogue.scans)):
        raise UsageError(f"{strays[0]} was read blind, but is not among the scans in {catalogue.folders[0].folder}")
    repeats: Counter[str] = Counter()
    for name, folder in options.masks:
        repeats[reader_key(name)] += 1
        found.append(mask_reader(name, folder, catalogue, options.legend))
        found[-1].repeat = repeats[reader_key(name)]
    for path in options.tables:
        found += table_readers(path, catalogue, stored.volume_file)
    if options.against_accepted:
        accepted = [file for file, scan in catalogue.held[0].items() if scan.accepted]
        if not accepted:
            raise UsageError(f"no scan in {stored.results.folder} has been accepted: use `bladderwall review` first")
        found.append(stored.everything(ACCEPTED, accepted))

    spelling: dict[str, str] = {}
    merged: dict[tuple[str, int], Rater] = {}
    for reader in found:
        name = spelling.setdefault(reader_key(reader.name), reader.name)
        merged.setdefault((name, reader.repeat), Rater(name, reader.repeat)).absorb(reader)
    return [merged[key] for key in sorted(merged)]


def _method_names(catalogue: Catalogue, files: set[str], readers: Sequence[Rater]) -> list[str]:
    """`auto` and `paper` where that tells them apart, from readers too, and else the folders' own names."""
    methods = [
        " and ".join(sorted({made.method for file in files if (made := held[file].automatic.provenance)})) or "method"
        for held in catalogue.held
    ]
    folders = [re.sub(r"^(\d+)$", r"method \1", results.folder.name) for results in catalogue.folders]
    numbered = [f"{name} {number}" for number, name in enumerate(folders, 1)]
    taken = {reader.label for reader in readers}
    return next((names for names in (methods, folders) if len(set(names) - taken) == len(names)), numbered)


def _notes(
    catalogue: Catalogue, options: EvaluationOptions, names: Sequence[str], files: set[str], learned: set[str]
) -> Iterator[str]:
    count = len(set(catalogue.resampling_units(files).values()))
    scored = "the output after corrections in review" if options.corrected else "the uncorrected output"
    yield f"Scored {scored} on {len(files)} of {len(catalogue.scans)} scans."
    for name, held in zip(names, catalogue.held, strict=True):
        made = [each for file in files if (each := held[file].automatic.provenance)]
        versions = {f"bladderwall {each.software}" for each in made}
        versions |= {f"{role} model {version}" for each in made for role, version in each.models.items()}
        yield f"{name}: {', '.join(sorted(versions)) or 'nothing was measured'}."
        statuses = [held[file].status if options.corrected else held[file].automatic.status for file in files]
        if doubtful := statuses.count("doubtful"):
            yield f"{name} was doubtful of {doubtful} of these scans, which count as not measured."
        if failed := sum(held[file].automatic.status == "failed" for file in files):
            yield f"{name} failed on {failed} of these scans, which count as not measured."
    scales = {
        file: {tuple(each.scale for each in held[file].regions) for held in catalogue.held} - {()} for file in files
    }
    if differing := sum(len(each) > 1 for each in scales.values()):
        yield f"{differing} of these scans differ in scale between the results folders: correct it in each."
    if options.include_training_subjects:
        yield "Subjects that a model learned from were not left out, so its scores may flatter it."
    elif learned:
        yield f"Left out {len(learned)} scans of subjects that a model learned from."
    if unknown := sum(not catalogue.subject(file) for file in files):
        yield (
            f"The subject of {unknown} of these scans is unknown. Each counts as a subject of its own, so intervals "
            "may be too narrow, and a model may have learned from the same people. Name subjects in the manifest."
        )
    if count < FEWEST_SUBJECTS:
        yield f"There are no intervals, which need {FEWEST_SUBJECTS} subjects."
    if count == 1:
        yield "With one subject, limits of agreement hold for that subject alone."
    if options.against_accepted:
        yield "Those who accepted results had seen the automatic ones, so agreement with them flatters the method."


def named_masks(masks: MaskFolders) -> list[tuple[str, Path]]:
    """Each reader's name and folder. One who is not named takes their folder's name, numbered if others share it."""
    if isinstance(masks, Mapping):
        return [(name, folder) for name, folders in masks.items() for folder in as_paths(folders)]
    texts = [str(masks)] if isinstance(masks, Path | str) else [*map(str, masks)]
    plain = [Path(text).resolve().name for text in texts]
    named = []
    for number, (text, own) in enumerate(zip(texts, plain, strict=True), 1):
        name, _, folder = text.partition("=")
        if name.strip() and folder and not Path(text).exists():
            named.append((name.strip(), Path(folder).expanduser()))
        else:
            shared = sum(own.casefold() == other.casefold() for other in plain) > 1
            named.append((f"{own} {number}" if shared else own, Path(text).expanduser()))
    return named
