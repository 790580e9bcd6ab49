"""Whether 30 corrected pictures from a strange scanner halve the lumen model's error on its other subjects.

The scanner is simulated. Its pictures are measured, corrected to the truth as a reader would in review, and given to
`bladderwall train lumen` with its defaults. The real sets, where present, show what that costs on other scanners.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from data_folder import data_parser
from ultrasound_lumen import by_measure, compared

from bladderwall.batch.plan import Options
from bladderwall.batch.run import run_batch
from bladderwall.cli.printing import aligned
from bladderwall.contours.outlines import from_mask
from bladderwall.corrections.history import set_labels
from bladderwall.corrections.ultrasound import correct_outline
from bladderwall.models import Network, shipped
from bladderwall.results.store import Store
from bladderwall.simulation.ultrasound import simulate_still
from bladderwall.simulation.ultrasound_scanner import UltrasoundScanner
from bladderwall.training.custom.scores import score_lumen
from bladderwall.training.examples import from_simulation

STRANGE = UltrasoundScanner(
    frequency_mhz=2.0,
    radius_mm=40,
    half_angle=0.6,
    depth_mm=160,
    height_px=480,
    pulse_wavelengths=1.2,
    beam_wavelengths=4.0,
    looks=1,
    smoothing_px=0,
    dynamic_range_db=80,
    white_db=22,
    gamma=0.75,
)
"""A wide beam and a flat, washed-out grey curve, outside all that the simulator draws for training."""
SCORES = ("dice", "missed_bladders", "false_bladders")


def people(seeds, *, bladder=True):
    return [from_simulation(simulate_still(seed, scanner=STRANGE, bladder=bladder), f"S{seed}") for seed in seeds]


def corrected_folder(examples, folder):
    (folder / "scans").mkdir()
    for example in examples:
        cv2.imwrite(str(folder / "scans" / f"{example.subject}.png"), example.pixels)
    run_batch([folder / "scans"], folder / "results", Options(kind="ultrasound", jobs=1))
    truth = {example.subject: from_mask(example.lumen) for example in examples}
    with Store(folder / "results") as results:
        for scan in results.scans():
            subject = Path(scan.file).stem
            scan = set_labels(results, scan, {"subject": subject}, reader="simulation")
            correct_outline(results, scan, truth[subject], reader="simulation", sure=True)
    return folder / "results"


def on_this_scanner(network, others):
    """A bladder that is doubted counts as missed, with a Dice of 0."""
    scores = [score_lumen(network, example) for example in others]
    return [f"{np.mean([each[name] for each in scores if name in each]):.3f}" for name in SCORES]


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--corrected", type=int, default=30)
    parser.add_argument("--others", type=int, default=100, help="other subjects to score, and half as many empty views")
    parser.add_argument("--first-seed", type=int, default=7000, help="of the simulated people")
    options = parser.parse_args()
    first = options.first_seed + options.corrected
    empty = first + options.others
    others = people(range(first, empty)) + people(range(empty, empty + options.others // 2), bladder=False)
    real = options.data.outlined()

    with tempfile.TemporaryDirectory() as folder:
        results = corrected_folder(people(range(options.first_seed, first)), Path(folder))
        model, started = Path(folder, "tuned.onnx"), time.perf_counter()
        command = [sys.executable, "-m", "bladderwall", "train", "lumen", results, "-o", model]
        subprocess.run(command, stdout=sys.stderr, check=True)
        seconds = time.perf_counter() - started
        print(f"`train` on {options.corrected} pictures, whole process: {seconds:.0f} s")
        networks = {"shipped": shipped("lumen"), "fine-tuned": Network(model)}
        rows = [(name, *on_this_scanner(network, others)) for name, network in networks.items()]
        print(aligned([(f"{options.others} other subjects of this scanner", *SCORES), *rows]))
        if real:
            print(compared({"shipped": by_measure(), "fine-tuned": by_measure(models=model)}, real))


if __name__ == "__main__":
    main()
