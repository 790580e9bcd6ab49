import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bladderwall.errors import ResultsError
from bladderwall.labels import Labels
from bladderwall.results.encoding import from_json, pack_frame, to_json, unpack_frame
from bladderwall.results.records import Edit, ScaleChoice
from bladderwall.scale import Scale
from bladderwall.tables.spreadsheet import as_text
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall

number = st.floats(0, 1e6)
maybe = st.none() | number


def points(count):
    return arrays(np.float32, (count, 2), elements=st.floats(-4096, 4096, width=32))


calipers = st.builds(Caliper, points(2), number, st.none() | points(2), maybe)
sites = st.tuples(st.none() | calipers, calipers, st.none() | calipers)
walls = st.integers(1, 4).flatmap(
    lambda count: st.builds(Wall, number, maybe, maybe, maybe, number, sites, points(count), points(count))
)
frames = st.builds(
    FrameMeasurement,
    *(st.integers(0, 3), st.integers(0, 10**6), maybe, st.none() | points(5), maybe, maybe, st.none() | walls, number),
    st.lists(st.sampled_from(["no_scale", "cut_by_edge"])).map(tuple),
)


@given(frames)
def test_a_packed_frame_comes_back_exactly(measured):
    np.testing.assert_equal(dataclasses.asdict(unpack_frame(pack_frame(measured)[2])), dataclasses.asdict(measured))


@given(st.text(), number)
def test_a_record_comes_back_from_json(text, filling_ml):
    edit = Edit(text, "scale", {"filling_ml": filling_ml}, (ScaleChoice(1, Scale(0.1, 0.2)),), frames=((3, 0, True),))
    assert from_json(Edit, to_json(edit)) == edit


def test_a_field_that_was_added_later_takes_its_default():
    assert from_json(Labels, json.dumps({"subject": "p1"})) == Labels("p1")


def test_a_field_or_a_frame_from_a_later_release_is_refused_and_not_lost():
    with pytest.raises(ResultsError, match="update bladderwall"):
        from_json(Labels, json.dumps({"subject": "p1", "age": 70}))
    with pytest.raises(ResultsError, match="update bladderwall"):
        unpack_frame(b"", 3)


def test_formulas_stay_text_and_numbers_stay_numbers():
    for formula in ("=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"):
        assert as_text(formula) == f"'{formula}"
    for plain in ("-5", "-0,25", "a=b", "scan.png"):
        assert as_text(plain) == plain
