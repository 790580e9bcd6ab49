import csv

from results_folders import save_picture

from bladderwall.batch.listing import info


def test_a_folder_named_for_a_group_is_not_one_subject(tmp_path):
    for name in ("control/P1/a.png", "control/P2/b.png", "placebo/P3/c.png"):
        save_picture(tmp_path / "scans" / name)
    info(tmp_path / "scans", write_manifest=tmp_path / "draft.csv")
    rows = csv.DictReader((tmp_path / "draft.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["subject"] for row in rows] == ["S001", "S002", "S003"]
