from collections import Counter
from dataclasses import replace

import numpy as np
from results_folders import clip_frames, run_here

from bladderwall.figures.pictures import redraw
from bladderwall.reading.dicom.pixels import Pixels
from bladderwall.results.store import Store
from bladderwall.simulation.files import save_ultrasound


def test_a_clip_is_decoded_once_and_its_overlay_shows_the_best_frame(tmp_path, monkeypatch):
    scans, decoded, decode = clip_frames(), Counter(), Pixels.decode
    save_ultrasound(tmp_path / "clip.dcm", [replace(scans[0], pixels=np.zeros_like(scans[0].pixels)), *scans * 4])
    monkeypatch.setattr(Pixels, "decode", lambda pixels, index: decoded.update([index]) or decode(pixels, index))
    run_here([tmp_path / "clip.dcm"], tmp_path / "out")
    with Store(tmp_path / "out") as results:
        [scan], counts = results.scans(), decoded.copy()
        best, drawn = results.tallies(scan)[0].best.frame, results.picture_path(scan).read_bytes()
        redraw(results, scan)
        assert results.picture_path(scan).read_bytes() == drawn
    assert best > 0
    assert counts[best] == 1
