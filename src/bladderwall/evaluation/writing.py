"""`evaluate`: every comparison as a folder of tables and figures."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from matplotlib.figure import Figure

from bladderwall.annotations.catalogue import open_catalogue
from bladderwall.annotations.masks import Legend
from bladderwall.errors import UsageError
from bladderwall.evaluation import measurements, shapes
from bladderwall.evaluation.comparing import (
    Comparisons,
    Evaluation,
    EvaluationOptions,
    MaskFolders,
    compare,
    named_masks,
)
from bladderwall.evaluation.figures import comparison_figures
from bladderwall.figures.style import render, save_for_print
from bladderwall.locks import remove
from bladderwall.reading.inputs import Paths, as_paths
from bladderwall.results import folder as files
from bladderwall.tables.spreadsheet import Row, write_csv
from bladderwall.vocabulary import Progress

_MARKER = "evaluation.json"


@dataclass(frozen=True)
class EvaluationFolder:
    """An evaluation's folder, with the rows of its tables by their names."""

    folder: Path
    tables: dict[str, list[Row]]
    notes: list[str]

    def __repr__(self) -> str:
        return f"EvaluationFolder({str(self.folder)!r}, tables={[name for name, rows in self.tables.items() if rows]})"


def evaluate(
    folders: Paths,
    *,
    masks: MaskFolders = (),
    tables: Paths = (),
    labels: str | Mapping[int, str] | None = None,
    against_accepted: bool = False,
    corrected: bool = False,
    include_training_subjects: bool = False,
    destination: Path | str | None = None,
    figures: bool = True,
    progress: Progress | None = None,
) -> EvaluationFolder:
    """Compare results with readers' masks, tables and blind readings, and methods with each other.

    Args:
        folders: A results folder, or one for each method.
        masks: A folder of masks for each reader, as a list or by the reader's name.
        tables: Readers' measurements: `file`, `reader`, `bwt_mm` and so on.
        labels: What the masks hold, as in `{1: "lumen", 2: "wall"}`.
        against_accepted: Count what was accepted in review as a reader.
        corrected: Score the output after corrections.
        include_training_subjects: Also score subjects that a model learned from.
        destination: Where to write, if not to `evaluation` in the first results folder.
        figures: Whether to draw them.
        progress: Given the outlines compared and their number.

    Example:
        >>> written = bw.evaluate("results", tables="readings.csv", figures=False)
        >>> pandas.DataFrame(written.tables["agreement"])
    """
    options = EvaluationOptions(
        masks=named_masks(masks),
        tables=as_paths(tables),
        legend=Legend.parse(labels),
        against_accepted=against_accepted,
        corrected=corrected,
        include_training_subjects=include_training_subjects,
    )
    named = as_paths(folders)
    with open_catalogue(named) as catalogue:
        folder = Path(destination or named[0] / "evaluation").expanduser()
        check_destination(folder)
        evaluation = compare(catalogue, options, progress)
        rows, notes = evaluation_tables(evaluation), list(evaluation.notes)
        drawn = chain.from_iterable(comparison_figures(each, catalogue, notes) for each in evaluation.modalities)
        write_folder(folder, rows, drawn if figures else (), notes)
    return EvaluationFolder(folder, rows, notes)


def check_destination(folder: Path) -> None:
    """Refuse a folder in which somebody's own files could be overwritten."""
    if folder.exists() and not (folder / _MARKER).is_file() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is neither empty nor an earlier evaluation: name a new folder with -o")


def write_folder(
    folder: Path, tables: Mapping[str, Sequence[Row]], figures: Iterable[tuple[str, Figure]], notes: Sequence[str]
) -> None:
    """Replace an earlier evaluation's files, so that none of them outlives the data that it showed."""
    check_destination(folder)
    with suppress(FileNotFoundError, ValueError):
        for name in json.loads((folder / _MARKER).read_bytes()):
            with files.explained(path := folder / Path(name).name):
                remove(path)
                files.drop_outdated(path)
    written: list[str] = []

    def claim(stem: str, *endings: str) -> Path:
        written.extend(stem + ending for ending in endings)
        files.write_bytes(folder / _MARKER, json.dumps(written).encode())
        return folder / (stem + endings[0])

    for name, rows in tables.items():
        if rows:
            write_csv(claim(name, ".csv"), list({column: None for row in rows for column in row}), rows)
    for name, figure in figures:
        files.write_bytes(claim(name, ".png", ".svg", ".tiff"), render(figure, "png"))
        save_for_print(figure, folder / name)
    files.write_bytes(claim("notes", ".txt"), "".join(f"{note}\n" for note in notes).encode())


def evaluation_tables(evaluation: Evaluation) -> dict[str, list[Row]]:
    """Every table by its name."""
    tables: dict[str, list[Row]] = {}
    for each in evaluation.modalities:
        parts: dict[str, Iterable[Row]] = {
            "overlap": (comparison.row for comparison in each.shapes),
            "agreement": [*(c.row for c in each.values), *measurements.all_reader_rows(each.readers, each.subjects)],
            "methods": [
                *shapes.method_gap_rows(each.shapes),
                *measurements.method_gap_rows(each.values, each.subjects),
            ],
            "overlap_by_scan": _overlap_rows(each),
            "agreement_by_scan": _value_rows(each),
        }
        for name, rows in parts.items():
            tables.setdefault(name, []).extend({"modality": each.modality, **row} for row in rows)
    return tables | dict(evaluation.accounts)


def _overlap_rows(comparisons: Comparisons) -> Iterator[Row]:
    for each in comparisons.shapes:
        for item, scores in each.scores.items():
            yield each.cells | asdict(item) | {name: scores.get(name) for name in shapes.SCORES}


def _value_rows(comparisons: Comparisons) -> Iterator[Row]:
    for each in comparisons.values:
        for item, first, second in zip(each.items, each.first.tolist(), each.reference.tolist(), strict=True):
            values = {"value": first, "reference_value": second, "difference": first - second}
            yield {"quantity": each.quantity, **each.pair.cells, **asdict(item), **values}
