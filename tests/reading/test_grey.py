import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from made_files import difference, jpeg, picture

from bladderwall.reading.grey import grey_from_bgr, to_grey
from bladderwall.simulation.ultrasound import simulate_still

LEVELS = np.arange(256)
SWELL = np.sin(LEVELS / 255 * np.pi)
TINTS = {
    "none": np.column_stack([LEVELS] * 3),
    "scaled sepia": LEVELS[:, None] * (1.0, 0.82, 0.6),
    "scaled blue": LEVELS[:, None] * (0.6, 0.75, 1.0),
    "sepia up to white": LEVELS[:, None] + SWELL[:, None] * (38, -10.6, -45),
    "blue up to white": LEVELS[:, None] + SWELL[:, None] * (-30, 7.5, 40),
}
GREY = cv2.resize(picture(), None, fx=3, fy=3)


def tinted(name):
    return TINTS[name].round().clip(0, 255).astype(np.uint8)[GREY]


@pytest.mark.parametrize("tint", TINTS)
def test_a_tint_gives_the_grey_picture_back(tint):
    assert difference(to_grey(tinted(tint)), GREY) < 1


@pytest.mark.parametrize("colour", [(255, 255, 0), (0, 255, 0), (255, 0, 255)])
@pytest.mark.parametrize("tint", TINTS)
def test_coloured_text_and_calipers_are_painted_over(tint, colour):
    marked = tinted(tint)
    cv2.putText(marked, "UB", (120, 130), cv2.FONT_HERSHEY_SIMPLEX, 0.9, colour, 2)
    cv2.drawMarker(marked, (300, 240), colour, cv2.MARKER_CROSS, 16, 2)
    cv2.line(marked, (90, 100), (210, 100), colour, 1)
    marks = (marked != tinted(tint)).any(axis=2)
    grey = grey_from_bgr(cv2.imdecode(np.frombuffer(jpeg(marked[..., ::-1]), np.uint8), cv2.IMREAD_COLOR))
    assert difference(grey[marks], GREY[marks]) < 6
    assert difference(grey[~marks], GREY[~marks]) < 2


@pytest.mark.parametrize("name", ["HOT", "OCEAN", "INFERNO", "VIRIDIS", "JET", "TURBO"])
def test_false_colour_gives_the_echoes_back(name):
    echoes = simulate_still(2).pixels
    bgr = cv2.applyColorMap(echoes, getattr(cv2, f"COLORMAP_{name}"))
    grey = grey_from_bgr(bgr)
    assert np.corrcoef(grey.ravel(), echoes.ravel())[0, 1] > (0.99 if name == "VIRIDIS" else 0.997)
    assert np.array_equal(to_grey(bgr[..., ::-1]), grey)


def test_a_large_patch_of_doppler_colour_is_not_false_colour():
    rgb = tinted("none")
    rgb[:, : GREY.shape[1] // 2, 1:] = 0
    assert np.array_equal(to_grey(rgb)[:, -100:], GREY[:, -100:])


def test_a_wide_banner_of_another_colour_is_not_taken_for_the_tint():
    screen = np.vstack([np.full((150, GREY.shape[1], 3), (20, 60, 160), np.uint8), tinted("sepia up to white")])
    assert difference(to_grey(screen)[156:], GREY[6:]) < 0.6


def test_real_sepia_pictures_lose_their_yellow_marks_and_keep_their_tissue(shared_data):
    for path in sorted((shared_data / "ultrasound/clinic/images").iterdir()):
        bgr = cv2.imread(path)
        blue, green, red = cv2.split(bgr.astype(np.int16))
        painted = grey_from_bgr(bgr) != cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        yellow = (green > 200) & (green >= red - 8) & (blue < 110)
        is_not_sepia = (np.maximum(green, blue) > red - 10) & (np.ptp(bgr, axis=2) > 50)
        beside_marks = cv2.dilate(is_not_sepia.astype(np.uint8), np.ones((15, 15))) > 0
        assert (yellow & ~painted).sum() <= 0.03 * yellow.sum() + 20, path.name
        assert (painted & ~beside_marks).mean() < 0.01, path.name


def test_white_ticks_stay_for_the_ruler():
    marked = tinted("sepia up to white")
    marked[110:112, 140:150] = 255
    assert (to_grey(marked)[110:112, 140:150] == 255).all()


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12).map(lambda shape: (*shape, 3))))
def test_any_colours_give_a_picture_of_the_same_size_in_either_order_of_channels(rgb):
    assert to_grey(rgb).shape == rgb.shape[:2]
    assert np.array_equal(to_grey(rgb), grey_from_bgr(rgb[..., ::-1]))
