"""Makes one scanner's pictures look like another's. Pictures are float32, from 0 to 1."""

import string

import cv2
import numpy as np

from bladderwall.simulation.ultrasound_anatomy import Field, blotches


def other_scanner(random: np.random.Generator, picture: Field, *, strength: float = 1.0) -> Field:
    """Change the gain by depth, the black level, the grey curve, the sharpness and the speckle."""
    rows = len(picture)
    gain = 0.16 * strength * random.random() * blotches(random, picture.shape, int(random.integers(2, 6)), 2)
    gain += random.normal(0, 0.3 * strength) * np.linspace(-0.5, 0.5, rows, dtype=np.float32)[:, None]
    picture = picture * np.exp(gain)
    if random.random() < 0.5 * strength:
        grain = blotches(random, picture.shape, rows / random.uniform(1, 2.5), picture.shape[1] / random.uniform(1, 4))
        picture = picture + random.uniform(0, 0.17) * grain * np.minimum(picture, random.uniform(0.15, 0.8))
    if random.random() < 0.6 * strength:
        blurred = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 1.8), sigmaY=random.uniform(0.4, 1.4))
        picture = picture + random.uniform(-1, 1.4) * (picture - blurred)
    black = random.uniform(0, 0.45 * strength) * float(picture.mean()) if random.random() < 0.5 else 0.0
    picture = np.maximum(picture - black, 0)
    picture = cv2.pow(picture / (float(picture.max()) + 1e-3), float(np.exp(random.normal(0.1, 0.33) * strength)))
    return np.asarray(np.minimum(picture * np.float32(random.uniform(0.5, 1.25)), 1), np.float32)


def with_marks(random: np.random.Generator, picture: Field) -> Field:
    """Write on the picture as an operator does: words, calipers and dotted lines."""
    rows, columns = picture.shape
    ink = np.zeros((2 * rows, 2 * columns), np.uint8)
    for _ in range(random.integers(1, 5)):
        start, end = (random.uniform(0.1, 0.9, (2, 2)) * (2 * columns, 2 * rows)).astype(int)
        if random.random() < 0.5:
            word = "".join(random.choice(list(string.ascii_uppercase + "0123 ."), random.integers(2, 9)))
            cv2.putText(ink, word, start.tolist(), cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.3, 0.65), (255,))
            continue
        for point in (start, end):
            cv2.drawMarker(ink, point.tolist(), (255,), int(random.integers(2)), int(random.integers(6, 13)))
        x, y = np.linspace(start, end, random.integers(15, 250)).astype(int).T
        ink[y, x] = 255
    cover = cv2.resize(ink, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return np.asarray(picture + cover * (random.uniform(0.6, 1) - picture), np.float32)


def with_clutter(random: np.random.Generator, picture: Field) -> Field:
    """Repeat the near field lower down as reverberation does, or cast a shadow."""
    rows, columns = picture.shape
    if random.random() < 0.6:
        delay = int(rows * random.uniform(0.06, 0.3))
        fading = np.linspace(random.uniform(0.15, 0.55), -0.6, rows - delay, dtype=np.float32)[:, None]
        echo = np.vstack([np.zeros((delay, columns), np.float32), picture[:-delay] * fading])
        return np.maximum(picture, echo)
    depth = np.linspace(0, 1, rows, dtype=np.float32)[:, None]
    across = np.linspace(-1, 1, columns, dtype=np.float32) / (0.35 + depth)
    beam = (across - random.uniform(-1, 1)) * random.uniform(3, 12)
    onset = np.clip((depth - random.uniform(0, 0.6)) * 10, 0, 1)
    return np.asarray(picture * (1 - random.uniform(0.4, 1) * onset / (1 + beam**4)), np.float32)


def with_haze(random: np.random.Generator, picture: Field, lumen: Field) -> Field:
    """Fill the front of the lumen with a streaky haze, as too much near gain does."""
    rows = np.flatnonzero(lumen.any(axis=1))
    depth = (np.arange(len(picture), dtype=np.float32)[:, None] - rows[0]) / (len(rows) * random.uniform(0.25, 0.7))
    streaks = (
        1 + 0.1 * blotches(random, picture.shape, len(picture) / 2, 12) + 0.2 * blotches(random, picture.shape, 4, 5)
    )
    brightness = random.uniform(0.4, 0.85) * float(np.percentile(picture[max(0, rows[0] - 8) : rows[0] + 8], 90))
    haze = brightness * streaks * np.clip(1 - depth, 0, 1) * cv2.GaussianBlur(lumen, (0, 0), 1)
    return np.asarray(np.maximum(picture, haze), np.float32)
