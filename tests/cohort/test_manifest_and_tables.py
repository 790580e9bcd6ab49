import csv
import io
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladderwall.cohort.manifest import read_manifest
from bladderwall.errors import UsageError
from bladderwall.labels import Labels
from bladderwall.reading import tables
from bladderwall.reading.inputs import Input
from bladderwall.reading.tables import read_table
from bladderwall.reading.times import parse_times
from bladderwall.scale import PixelSize, Scale
from bladderwall.scans import Clip

CLEAN = "file,mm_per_pixel,subject,view,stage,filling_ml,Site\na.png,0.25,007,sagittal,full,250.5,Genève\nb.png,,,,,,\n"
ROWS = [
    ("a.png", PixelSize(0.25), Labels("007", "", "", "sagittal", "full", 250.5, {"Site": "Genève"})),
    ("b.png", None, Labels(extra={"Site": ""})),
]
SPELLINGS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "tabs": CLEAN.replace(",", "\t"),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title and empty rows": "Study 4, as of May\n\n" + CLEAN.replace("\nb", "\n,,,\n\nb") + ",,\n",
    "letter case": CLEAN.replace("file,mm_per_pixel", "FILE,mm per pixel").replace("sagittal,full", "Sag,Full"),
    "units": CLEAN.replace("filling_ml", "Filling (mL)").replace("250.5", "250.5 ml").replace("0.25", "0.25mm"),
    "units row": CLEAN.replace("\na.png", "\n,mm,,,,(ml),\na.png"),
    "title that names a column": "File,study.xlsx\n" + CLEAN.replace("mm_per_pixel", "mm/pixel"),
    "spaces": CLEAN.replace(",", " , "),
    "short rows": CLEAN.replace("b.png,,,,,,", "b.png"),
    "not available": CLEAN.replace("b.png,,,,,,", "b.png,NA,n/a,-,,#N/A,"),
    "own headings": CLEAN.replace("file,mm_per_pixel,subject,view", "File name,Scale (mm/px),Patient ID,Plane"),
    "stage as a question": CLEAN.replace("stage", "Pre/Post void").replace("full", "Pre"),
    "header again": CLEAN.replace("b.png", CLEAN.split()[0] + "\nb.png"),
}


@pytest.fixture
def manifest(tmp_path):
    def written(text):
        (tmp_path / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_manifest(tmp_path / "m.csv")

    return written


def inputs(folder, *names):
    return [Input(name, folder / "in" / name, (folder / "in" / name,), "picture") for name in names]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_manifest_as_people_save_it(manifest, spelling):
    assert [(row.file, row.mm_per_pixel, row.over(Labels())) for row in manifest(SPELLINGS[spelling]).rows] == ROWS


@pytest.mark.parametrize("typed", ["1,250.5", "1.250,5", "1 250,5", "1'250.5", "１２５０．５"])
def test_thousands_that_can_mean_one_thing_only(manifest, typed):
    assert manifest(f"file;filling_ml\na.png;{typed}\n").rows[0].stated["filling_ml"] == 1250.5


def test_a_number_loses_the_decimal_zero_that_a_program_gave_it(manifest):
    assert manifest("file,visit\na,1.0\n").rows[0].stated == {"visit": "1"}


def test_stages_are_known_by_their_words_under_any_heading(manifest):
    found = manifest("file,Surgery,Bladder\na,pre,Pre-void\nb,post,PVR\nc,pre,\n")
    assert [row.stated["stage"] for row in found.rows] == ["full", "voided", ""]
    assert found.describe() == 'm.csv: used file, "Bladder" as stage. Only passed through: Surgery.'


def test_one_trace_cannot_be_two_people_s(manifest):
    rows = "file,subject,trace\na,P1,t.csv\nb,p 1,t.csv\nc,,t.csv\n"
    assert len(manifest(rows).rows) == 3
    with pytest.raises(UsageError, match=r"lines 2 and 5 give t\.csv to two subjects"):
        manifest(rows + "d,P2,t.csv\n")


def test_of_two_headings_for_one_column_the_better_is_used(manifest):
    [row] = manifest("ID,Image,Subject,Date,Visit\n7,a.png,P1,2024-03-01,V1\n").rows
    assert (row.stated, row.extra) == ({"subject": "P1", "visit": "V1"}, {"ID": "7", "Date": "2024-03-01"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [("file;mm/px;filling\na;0,2;3.200\n", "could be 3.2 or 3200"), ("file,px/mm\na,4\n", "another unit")],
)
def test_a_number_that_could_be_misread_is_refused(manifest, text, cause):
    with pytest.raises(UsageError, match=cause):
        manifest(text)


def test_a_workbook_with_notes_on_its_first_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (
        ["Study 4"],
        CLEAN.split()[0].split(","),
        ["a.png", 0.25, 7, "sagittal", "full", 250.5, "Genève"],
        ["b.png"],
    ):
        sheet.append(row)
    sheet["K4"] = "a note beside the table"
    sheet["C3"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    assert [(row.file, row.mm_per_pixel, row.over(Labels())) for row in read_manifest(tmp_path / "m.xlsx").rows] == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row with the columns file"),
        ("name,subject\na.png,1\n", "no header row"),
        ("file,File\n", 'line 1: the column "file" appears twice'),
        ("file,view\n\na.png,coronal\n", 'line 3: the view "coronal"'),
        ("file,subject\n,p1\n", "line 2: the file is blank"),
        ("file,mm_per_pixel\na.png,-1\n", 'line 2: "-1" is no scale'),
        ("file,mm_per_pixel\na.png,0.2,0.3\n", "line 2: there are more cells"),
        ("file;filling_ml\na.png;1,250\n", "could be 1.25 or 1250"),
        ("file,filling_ml\na.png,full\n", "is not a number"),
        ("file,filling_ml\na.png,-5\n", "zero or more"),
        ('file,subject\na.png,"p1\nb.png,p2\n', "quote on line 2"),
        ('file,subject\na.png,"p1\nb.png,p2', "quote on line 2"),
        (CLEAN.encode("cp1252"), "not UTF-8 text at line 2"),
        (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        (b"PK\x03\x04", "damaged"),
    ],
)
def test_a_bad_manifest_names_the_cause(manifest, text, cause):
    with pytest.raises(UsageError, match=f"^m.csv.*{cause}"):
        manifest(text)


def test_a_table_past_the_limit_is_refused(manifest, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_CELLS", 10)
    with pytest.raises(UsageError, match="limit is 10 cells"):
        manifest(CLEAN)


@pytest.mark.parametrize("typed", ["s1/é.png", r".\s1\é.png", "S1/É.PNG", "é", "in/s1/é.png", "{}/in/s1/é.png"])
def test_the_ways_in_which_people_name_a_scan(manifest, tmp_path, typed):
    name = unicodedata.normalize("NFD", "s1/é.png")
    match = manifest(f"file\n{typed.format(tmp_path)}\n").match(inputs(tmp_path, name, "s1/b.png"))
    assert (list(match.rows), match.warnings) == ([name], [])


def test_rows_that_fit_no_scan_or_two_are_reported(manifest, tmp_path):
    match = manifest("file\na.png\ns3/b.png\ns1/b.png\n").match(inputs(tmp_path, "s1/a.png", "s2/a.png", "s1/b.png"))
    assert (list(match.rows), [row.line for row in match.unmatched]) == (["s1/b.png"], [2, 3])
    assert "line 2: a.png could be s1/a.png or s2/a.png" in match.warnings[0]
    assert "line 3: s3/b.png is not among the scans" in match.warnings[1]


def test_two_rows_for_one_scan_must_agree(manifest, tmp_path):
    assert (
        manifest("file,subject\na.png,1\na.png,1\n").match(inputs(tmp_path, "a.png")).rows["a.png"].stated["subject"]
        == "1"
    )
    with pytest.raises(UsageError, match="lines 2 and 3 say different things"):
        manifest("file,subject\na.png,1\na.png,2\n").match(inputs(tmp_path, "a.png"))


def test_a_start_is_found_from_the_manifests_folder(manifest, tmp_path):
    (row,) = manifest("file,start,series,times_s\ndce,outlines\\a.nrrd,2,10 40 100\n").rows
    assert (row.start, row.series, row.times_s) == (tmp_path / Path("outlines/a.nrrd"), "2", (0, 30, 90))


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("0.2", (0.2,)),
        ("0,2", (0.2,)),
        ("0.2,0.3", (0.2, 0.3)),
        ("0,2; 0,3", (0.2, 0.3)),
        ("0.2 x 0.3 mm", (0.2, 0.3)),
        ("1,0.5", (1, 0.5)),
    ],
)
def test_typed_scales(text, sizes):
    assert PixelSize.parse(text) == PixelSize(*sizes)


@pytest.mark.parametrize("text", ["", "0", "nan", "inf", "1,5", "250", "0.1,0.2,0.3", "fine"])
def test_what_is_no_scale(text):
    with pytest.raises(UsageError, match=f'"{text}"'):
        PixelSize.parse(text)


def test_only_a_manifest_overrides_a_files_scale():
    clip, size = Clip.from_array(np.zeros((8, 8), np.uint8), scale=Scale(0.1, 0.2)), PixelSize(0.3)
    clip = replace(clip, regions=(replace(clip.regions[0], scale_source="regions"),))
    assert clip.offered(size, "option").regions == clip.regions
    assert clip.offered(size, "manifest").offered(0.5, "option").regions[0].scale == Scale(0.3, 0.6)


@pytest.mark.parametrize("text", ["0,2.5,5", "0, 2.5, 5", "0; 2,5; 5", "0 2,5 5", "[10, 12.5, 15]"])
def test_typed_times(text):
    assert parse_times(text) == (0, 2.5, 5)


@pytest.mark.parametrize("text", ["", "0,5,5", "5,0", "0,nan", "0,1 min"])
def test_what_is_no_list_of_times(text):
    with pytest.raises(UsageError, match="no list of times"):
        parse_times(text)


CELL = st.text('ab,;|" é\n', min_size=1, max_size=6).map(lambda text: f"x{text}x")


@given(rows=st.lists(st.tuples(CELL, CELL), max_size=5), separator=st.sampled_from(",;\t"))
def test_any_table_reads_back_as_written(tmp_path_factory, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("file", "note"), *rows])
    (path := tmp_path_factory.mktemp("table") / "t.csv").write_bytes(text.getvalue().encode())
    assert [tuple(row.cells.values()) for row in read_table(path).rows] == rows
