import pytest

from bladderwall.errors import UsageError
from bladderwall.reading.tables import read_table

KNOWN = ("mm_per_pixel", "filling_ml", "trace_offset_s", "bwt_mm", "area_mm2", "visit")


def only_row(folder, column, *cells):
    (folder / "t.csv").write_bytes((f"file;{column}\n" + "".join(f"{line}\n" for line in cells)).encode())
    [row] = read_table(folder / "t.csv", known=KNOWN).rows
    return row


@pytest.mark.parametrize(
    ("column", "unit"),
    [
        ("mm_per_pixel", "(px/mm)"),
        ("mm_per_pixel", "[µm/px]"),
        ("filling_ml", "(L)"),
        ("trace_offset_s", "min"),
        ("area_mm2", "(cm²)"),
    ],
)
def test_a_row_of_units_that_contradicts_a_column_is_refused(tmp_path, column, unit):
    with pytest.raises(UsageError, match=f"line 2: {column} cannot be in"):
        only_row(tmp_path, column, f";{unit}", "a;4")


@pytest.mark.parametrize(
    ("column", "unit"), [("mm_per_pixel", "mm/px"), ("filling_ml", "(optional)"), ("area_mm2", "mm²"), ("visit", "min")]
)
def test_any_other_row_of_units_is_passed_over(tmp_path, column, unit):
    assert only_row(tmp_path, column, f";{unit}", "a;4").number(column) == 4


def test_three_decimals_are_no_thousands_in_a_length(tmp_path):
    assert only_row(tmp_path, "bwt_mm", "a;3,125").number("bwt_mm") == 3.125
    with pytest.raises(UsageError, match="could be"):
        only_row(tmp_path, "area_mm2", "a;3,125").number("area_mm2")
