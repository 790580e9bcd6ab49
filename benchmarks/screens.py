"""The screen and lettering models on simulated screens of held-out scans, whose geometry and text are known."""

from collections import defaultdict

import cv2
import numpy as np
from data_folder import data_parser

from bladderwall.errors import ScanError
from bladderwall.scans import Box, Clip
from bladderwall.simulation.capture import captured
from bladderwall.simulation.fans import Fan, varied
from bladderwall.simulation.lettering import Typesetter, write_over
from bladderwall.simulation.screens import simulate_screen
from bladderwall.training.sweeps import all_sweeps
from bladderwall.ultrasound.lettering import find_lettering
from bladderwall.ultrasound.scan_area import find_scan_area
from bladderwall.ultrasound.screen import find_screen

SIDES = ("top", "right", "bottom", "left")


def geometry(screen):
    """Pairs of a figure's name and this screen's value."""
    try:
        regions = find_screen(Clip.from_array(screen.pixels)).clip.regions
    except ScanError:
        regions = ()
    yield "photos refused" if screen.photo else "other screens refused", not regions
    if screen.photo or not regions or not screen.views:
        return
    kind = "turned scans set upright" if screen.turns else "upright scans left so"
    yield kind, regions[0].probe == SIDES[screen.turns]
    yield "dual screens split" if screen.views == 2 else "single views kept whole", len(regions) == screen.views
    if screen.views == 1:
        area = find_scan_area(screen.pixels, Box.whole(screen.pixels))
        found, truth = np.zeros(screen.pixels.shape, bool), screen.truth[..., 0] > 127
        area.box.crop(found)[:] = area.stencil > 0
        yield "overlap with the true field", (found & truth).sum() / max(1, (found | truth).sum())
        yield "areas that are sure", area.sure


def lettering(random, sweep, typesetter):
    pixels = Fan.random(random, 640, 640).draw(varied(random, sweep, rows=560), 640, 640)[0]
    boxes = [box for _ in range(3) for box in write_over(random, pixels, typesetter)]
    cells = find_lettering(captured(random, pixels, noise=4))
    painted, clear = cv2.resize(cells, (640, 640), interpolation=cv2.INTER_NEAREST), np.ones((640, 640), bool)
    for box in boxes:
        box.grown(16, Box.whole(pixels)).crop(clear)[:] = False
        if box.width > 2 * box.height >= 12:
            yield "lines of text nine tenths painted out", box.crop(painted).mean() > 0.9
    yield "pictures with paint away from any text", painted[clear].any()


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--screens", type=int, default=1500)
    options = parser.parse_args()
    if not (folder := options.data.find("ultrasound/train")):
        return
    random, sweeps = np.random.default_rng(2), all_sweeps(folder)[1]
    typesetter, figures = Typesetter(random, 300), defaultdict(list)
    for number in range(options.screens):
        values = [*geometry(simulate_screen(random, sweeps, typesetter, side=640))]
        if number % 4 == 0:
            values += lettering(random, sweeps[random.integers(len(sweeps))], typesetter)
        for name, value in values:
            figures[name].append(value)
    for name, values in sorted(figures.items()):
        print(f"{name}: {np.mean(values):.3f} (mean of {len(values)})")


if __name__ == "__main__":
    main()
