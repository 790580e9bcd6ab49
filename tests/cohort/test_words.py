"""Stages, visits and other labels, in the words that people use."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladderwall.cohort.harmless import is_harmless
from bladderwall.cohort.labels import loose_key
from bladderwall.cohort.stages import Stage
from bladderwall.cohort.suggestions import names_nobody, suggest
from bladderwall.cohort.visits import schedule, visit_key
from bladderwall.labels import subject_key


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("full", "Pre|before|Pre void|pre-micturition|before voiding|Full bladder|FULL.|MCC|pre_void volume"),
        ("voided", "Post|after|post-void residual|Post-mic|PVR|Post-void (PVR)|empty|Residual|after urination"),
        ("filling", "200 ml|50ml|filling 100 mL"),
        ("unknown", "A|2|half full|not full|pre-treatment|post-op|200"),
    ],
)
def test_the_usual_stages_are_understood_and_no_others(kind, words):
    assert {word: Stage.of(word).kind for word in words.split("|")} == dict.fromkeys(words.split("|"), kind)


def test_a_filling_has_its_millilitres():
    assert (Stage.of("200 ml").filling_ml, Stage.of("step 2", 150.0).kind) == (200, "filling")
    assert Stage.of("post void 1", 300.0).kind == "unknown"


def test_spellings_are_one_name_but_two_people_stay_two():
    assert len(set(map(subject_key, ("P1", "p1 ", "P 1", "Ｐ1")))) == 1
    assert len(set(map(subject_key, ("Ann A", "Anna", "P1 1", "P11", "P01", "P1")))) == 6
    assert len(set(map(visit_key, ("Week 4", "wk4", "4 weeks", "W-4")))) == 1
    assert len(set(map(loose_key, ("Follow-up", "follow up", "FOLLOWUP", "Follow up.")))) == 1
    assert len(set(map(loose_key, ("OAB+", "OAB-", "OAB", "1-2", "12")))) == 5


IN_ORDER = [
    ["Screening", "Baseline", "Day 10", "Week 4", "3 months", "1 year", "End of study"],
    ["Pre-op", "Post-op"],
    ["V1", "Visit 2", "v10"],
    ["Pre-TURP", "3 months"],
    ["Visit 1 (baseline)", "Visit 2"],
    ["pre-op day 1", "post-op day 1"],
    ["Week 0", "week 2"],
    ["Smith_V1", "Smith_V2"],
    ["3rd March 2024", "1 April 2024", "2024-05-02", "Jan 5, 2025"],
    ["20.01.2024", "03.02.2024"],
    ["01/20/2024", "02/03/2024"],
]


@given(st.sampled_from(IN_ORDER).flatmap(lambda names: st.tuples(st.just(names), st.permutations(names))))
def test_visits_are_put_in_order_however_they_come(case):
    names, shuffled = case
    visits = schedule({"p": shuffled})["p"]
    first = names[0] == "Screening"
    assert [visit.name for visit in visits] == names
    assert [visit.name for visit in visits if visit.is_baseline] == [names[first]]
    assert [visit.name for visit in visits if visit.is_follow_up] == names[first + 1 :]
    assert not any(word in visit.code for visit in visits for word in ("Smith", "2024", "2025"))


def test_words_for_the_baseline_are_one_visit_unless_somebody_has_two():
    names = {"a": ["week 0", "week 12"], "b": ["baseline", "week 12"]}
    assert {(own[0].code, own[0].order, own[1].order) for own in schedule(names).values()} == {("baseline", 1, 2)}
    both = schedule(names | {"c": ["baseline", "week 0"]})["c"]
    assert [(visit.code, visit.is_baseline) for visit in both] == [("baseline", True), ("week 0", False)]


@pytest.mark.parametrize("names", [["Week 4", "Week 12"], ["01/02/2024", "02/01/2024"], ["washout", "drug"]])
def test_no_baseline_is_guessed(names):
    visits = schedule({"other": ["Baseline", "Week 4"], "p": names})["p"]
    assert not any(visit.is_baseline or visit.is_follow_up for visit in visits)


@pytest.mark.parametrize("names", [["Basline", "Week 4", "Week 12"], ["Cycle 1 Day 1", "Cycle 2 Day 1"]])
def test_beside_a_name_that_is_not_understood_no_visit_is_the_baseline_and_none_are_pooled(names):
    visits = schedule({"p": names})["p"]
    assert not any(visit.is_baseline for visit in visits)
    assert len({visit.code for visit in visits}) == len(names)


def test_one_day_is_one_visit():
    assert len(set(map(visit_key, ("2024-01-05 10:01", "2024-01-05 10:02", "5 Jan 2024")))) == 1
    assert (visit_key("5/1/2024"), visit_key("12 months")) == (visit_key("05/01/2024"), visit_key("1 year"))


def test_dated_visits_of_different_subjects_are_alike_by_their_number():
    visits = schedule({"a": ["2024-03-01", "2024-06-01"], "b": ["2023-01-09", "2023-02-01"]})
    assert [visit.code for visit in visits["a"]] == [visit.code for visit in visits["b"]] == ["visit 1", "visit 2"]


def test_only_known_words_are_harmless():
    assert all(map(is_harmless, ("Control", "IC/BPS", "Group B", "mirabegron 50 mg", "2.5 mg")))
    assert not any(map(is_harmless, ("Smith", "control 90817263", "J Young", "Patient 123", "1.3.24", "Иванов", "李")))
    assert not is_harmless("wrong patient 117", words_only=True)
    assert is_harmless("Site North", ["site north"])


@pytest.mark.parametrize(
    ("file", "labels"),
    [
        (
            "p3_week_12_post-void_sagittal.jpg",
            {"subject": "P3", "visit": "week 12", "stage": "voided", "view": "sagittal"},
        ),
        (
            "Ada/Baseline/full trans 2.png",
            {"subject": "Ada", "visit": "Baseline", "stage": "full", "view": "transverse"},
        ),
        ("P01/post/full_sag.jpg", {"subject": "P01", "stage": "full", "view": "sagittal"}),
        ("Ada/2024-03-01/IMG1.jpg", {"subject": "Ada", "visit": "2024 03 01"}),
        ("USB/DCIM/IMG_0001.dcm", {}),
    ],
)
def test_a_path_suggests_what_it_says(file, labels):
    assert suggest(file) == labels


def test_a_folder_of_a_group_a_visit_or_a_stage_is_no_subject():
    assert all(map(names_nobody, ("Controls", "OAB", "week_12", "Baseline", "post-void", "sagittal", "DICOM")))
    assert not any(map(names_nobody, ("P01", "patient 3", "017", "Ada", "Smith_V1")))
