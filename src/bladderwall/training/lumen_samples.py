"""Turns a few labelled pictures into many: other bladders, things that look like one, and other scanners.

Pictures are float32, from 0 to 1.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.random import Generator
from numpy.typing import NDArray

from bladderwall.simulation.ultrasound_anatomy import Field, blotches
from bladderwall.training.augment import other_scanner, with_clutter, with_haze, with_marks
from bladderwall.training.lumen_crops import KEPT, Crop, Extent, draw_places


@dataclass(frozen=True, eq=False)
class Sample:
    """A picture to learn from."""

    picture: Field
    pool: Field
    """The fluid to outline, with whatever lies in it."""
    field: Field
    unlabelled: Field
    bladder: bool
    """Whether the pool is a bladder."""


@dataclass(frozen=True)
class Fronts:
    """The shares of bladders that get dark muscle in front of the wall, and haze behind it.

    The first teaches the network to draw the front deeper, and the second to draw it nearer.
    """

    muscle: float
    haze: float


MOSTLY_MUSCLE, MOSTLY_HAZE = Fronts(muscle=0.4, haze=0.12), Fronts(muscle=0.2, haze=0.35)


def draw_sample(random: Generator, crop: Crop, other: Crop, side: int, fronts: Fronts) -> Sample:
    """A new picture made from `crop`, with tissue from `other` wherever some is painted in."""
    strength = 1.0 if random.random() < 0.7 else 0.3
    close = random.random() < (0.14 if crop.bladder else 0.35) * strength
    places, unvoided = draw_places(random, crop, side, strength, close=close)
    layers = cv2.split(cv2.remap(crop.layers, places, None, cv2.INTER_LINEAR))
    picture, pool, field, unlabelled = (np.asarray(layer, np.float32) / np.float32(255) for layer in layers)
    if unvoided is not None and random.random() < 0.75:
        fan = np.asarray(cv2.remap(crop.layers, unvoided, None, cv2.INTER_LINEAR)[..., 2], np.float32) / np.float32(255)
        picture, field = _filled(random, picture, field, pool, other), np.maximum(fan, pool)
    if random.random() < 0.2:
        picture = with_clutter(random, picture)
    if random.random() < 0.45 * strength:
        # Fluid is darker on some scanners than on others.
        fluid = cv2.erode(pool, np.ones((3, 3))) if crop.bladder else cv2.erode(unlabelled, np.ones((7, 7)))
        picture *= 1 - min(1, random.uniform(0.3, 1.3)) * cv2.GaussianBlur(fluid, (0, 0), random.uniform(0.6, 2))
    sample = Sample(picture, pool, field, unlabelled, bladder=bool(pool.max() > 0.5))
    extent = Extent.of(pool > 0.5) or Extent.anywhere(random)
    if sample.bladder:
        sample = _other_bladder(random, sample, extent, other, strength, fronts)
    elif random.random() < (0.6 if close else 0.25):
        sample = _with_look_alike(random, sample, other, vessel=close and random.random() < 0.55)
    if random.random() < 0.03:
        sample = _without_contact(random, sample, extent)
    return _on_other_scanner(random, sample, extent, strength)


def _filled(random: Generator, picture: Field, field: Field, pool: Field, other: Crop) -> Field:
    """Voiding draws the fan's sides in. This carries the tissue on beyond them, dimmer, as shadows leave it there."""
    side = len(picture)
    echoes = cv2.erode(field, np.ones((3, 3)))
    total, weight = (
        cv2.blur(layer, (side // 2, side // 8)) for layer in (picture * echoes * (1 - pool), echoes - pool)
    )
    tissue = total / (np.maximum(weight, 0) + 0.02) * _texture(random, other, side) * random.uniform(0.3, 1.1)
    return _painted(picture, 1 - np.maximum(cv2.blur(echoes, (5, 5)) * echoes, pool), tissue)


def _other_bladder(
    random: Generator, sample: Sample, extent: Extent, other: Crop, strength: float, fronts: Fronts
) -> Sample:
    """Change the muscle in front of the bladder, its wall, and what lies in it."""
    picture, pool, level = sample.picture, sample.pool, _tissue_level(sample)
    if random.random() < fronts.muscle * strength**0.5:
        picture = _with_dark_muscle(random, picture, pool)
    if random.random() < fronts.haze:
        picture = with_haze(random, picture, pool)
    sample = replace(sample, picture=picture)
    change = random.random() / strength
    if extent.bottom > 0.97 or change > (0.45 if extent.is_small else 0.24):
        return sample
    tissue = level * _texture(random, other, len(pool))
    if change < 0.18:
        return replace(sample, picture=_with_contents(random, picture, pool, extent, tissue))
    return _nearly_empty(random, sample, extent, tissue)


def _with_dark_muscle(random: Generator, picture: Field, pool: Field) -> Field:
    """A dark belly of muscle on the bladder's front, with only the wall between it and the urine, often a faint one."""
    side = len(picture)
    away = cv2.distanceTransform((pool < 0.5).view(np.uint8), cv2.DIST_L2, 3) / side
    beyond_wall = np.clip((away - random.uniform(0.008, 0.03)) * side / 2, 0, 1)
    column = random.choice(np.flatnonzero((pool > 0.5).any(axis=0)))
    place = complex(column / side, (pool[:, column] > 0.5).argmax() / side - random.uniform(0.01, 0.06))
    belly = _blob(random, side, place, random.uniform(0.07, 0.4), random.uniform(0.04, 0.12), blur=4)
    faint = random.choice([0, 1]) * random.uniform(0.3, 0.95)
    return np.asarray(picture * (1 - random.uniform(0.55, 1) * belly * np.maximum(beyond_wall, faint)), np.float32)


def _with_contents(random: Generator, picture: Field, pool: Field, extent: Extent, tissue: Field) -> Field:
    """A clot or a growth, a stone, a catheter's balloon, or Doppler colour that was painted over in grey."""
    side, kind = len(picture), random.choice(["mass", "stone", "balloon", "colour"], p=[0.5, 0.18, 0.16, 0.16])
    place = extent.centre + complex(random.normal(0, 0.17) * extent.width, random.uniform(0, 0.42) * extent.height)
    radius = min(extent.width, extent.height) * random.uniform(0.13, 0.36)
    if kind == "mass":
        size = random.uniform(0.12, 0.52)
        mass = _blob(random, side, place, size * extent.width, size * extent.height * random.uniform(0.7, 1.3))
        return _painted(picture, mass * pool, tissue * random.uniform(0.5, 1.4))
    if kind == "colour":
        jet = _blob(random, side, place, radius * random.uniform(0.3, 1), radius * random.uniform(0.5, 2))
        return _with_box(random, _painted(picture, jet, cv2.blur(picture, (15, 15)) + random.uniform(0, 0.35)), extent)
    x, y = _axes(side)
    distance = np.hypot(x - place.real, y - place.imag)
    if kind == "balloon":
        facing = 1 - random.random() * np.abs(x - place.real) / (distance + 1e-3)
        ring = np.exp(-(((distance - radius) / random.uniform(0.006, 0.015)) ** 2)) * facing
        tip = np.exp(-((distance / 0.015) ** 2)) * random.random()
        return _painted(picture, np.maximum(ring, tip) * pool, tissue * random.uniform(1, 2.2))
    beam = np.clip((1 - np.abs(x - place.real) / radius) * 5, 0, 1) * np.clip((y - place.imag) * 30, 0, 1)
    cap = _blob(random, side, place - 0.2j * radius, radius, radius * random.uniform(0.3, 0.6))
    return _painted(picture * (1 - random.uniform(0.5, 1) * beam), cap * pool, tissue * random.uniform(1.6, 2.6))


def _nearly_empty(random: Generator, sample: Sample, extent: Extent, tissue: Field) -> Sample:
    """A thick wall round what is left of the lumen, which clutter often fills with grey."""
    depth = cv2.distanceTransform((sample.pool > 0.5).view(np.uint8), cv2.DIST_L2, 3)
    wall_px = min(0.05 * len(depth), random.uniform(0, 0.5) * float(depth.max()))
    folds = 1 + 0.2 * blotches(random, depth.shape, 10, 10)
    pool = np.minimum(np.clip(depth - wall_px * folds, 0, 1), sample.pool, dtype=np.float32)
    mucosa = np.exp(-((depth - wall_px * folds + 0.5) ** 2) / 2)
    wall = tissue * (random.uniform(0.5, 1) + random.uniform(0, 0.6) * mucosa)
    picture = _painted(sample.picture, sample.pool - pool, wall)
    if extent.is_small:
        around = cv2.blur(picture, (25, 25)) / (cv2.blur(1 - sample.pool, (25, 25)) + 0.3)
        clutter = tissue * (around[sample.pool > 0.5].mean() / tissue.mean() + 1) / 2
        picture = np.maximum(picture, clutter * pool * random.uniform(0.1, 0.8))
    return replace(sample, picture=picture, pool=pool)


def _with_solid(random: Generator, sample: Sample, shape: Field, tissue: Field) -> Sample:
    """A round thing with no fluid in it, such as a womb, a gland or a skull."""
    inside = np.abs(tissue) ** random.uniform(1, 3)  # blurring can leave black just below zero
    inside = inside * (1 + 0.25 * random.random() * blotches(random, shape.shape, 24, 12))
    inside *= random.uniform(0.3, 1.1) * tissue.mean() / (inside.mean() + 1e-9)
    picture = _painted(sample.picture, cv2.blur(shape, (3, 3)), np.maximum(inside, 0))
    if random.random() < 0.6:
        rim_px = round(len(shape) * random.uniform(0.02, 0.07)) | 1
        rim = cv2.GaussianBlur(shape - cv2.erode(shape, np.ones((rim_px, rim_px))), (0, 0), random.uniform(0.6, 1.5))
        rim *= np.clip(1 + 0.5 * blotches(random, shape.shape, 5, 5), 0, 1)
        picture = _painted(picture, rim, random.uniform(1.5, 3.2) * tissue)
    return replace(sample, picture=picture, unlabelled=sample.unlabelled * (1 - shape))


def _with_look_alike(random: Generator, sample: Sample, other: Crop, *, vessel: bool) -> Sample:
    """A vessel, a cyst or a solid mass, set into a picture that shows no bladder."""
    side = len(sample.picture)
    x, y = _axes(side)
    tissue = _tissue_level(sample) * _texture(random, other, side)
    place = complex(random.uniform(0.25, 0.75), random.uniform(0.28, 0.62))
    if vessel and random.random() < 0.45:
        course = place.imag + random.normal(0, 0.12) * (x - 0.5) + random.normal(0, 0.15) * (x - 0.5) ** 2
        half_width = random.uniform(0.04, 0.14) * (1 + random.normal(0, 0.3) * (x - 0.5))
        shape = np.clip((half_width - np.abs(y - course)) * side, 0, 1).astype(np.float32)
    elif not vessel and random.random() < 0.65:
        place = (place + 0.5 + 0.5j) / 2
        shape = _blob(random, side, place, random.uniform(0.15, 0.42), random.uniform(0.15, 0.4), rough=0.02)
        return _with_solid(random, sample, shape * sample.field, tissue)
    else:
        radius = random.uniform(0.05, 0.15)
        shape = _blob(random, side, place, radius, radius * random.uniform(0.6, 1.2), rough=0.06)
    shape *= sample.field
    wall = cv2.blur(cv2.dilate(shape, np.ones((5, 3))), (3, 3)) * random.random()
    behind = np.minimum(np.cumsum(shape, axis=0) * (random.uniform(0, 2.5) / side), 0.5)
    picture = _painted(sample.picture * (1 + behind), wall, 1.8 * tissue)
    picture = _painted(picture, cv2.blur(shape, (3, 3)), tissue * random.uniform(0, 0.3))
    return replace(sample, picture=picture, pool=shape, unlabelled=sample.unlabelled * (1 - shape))


def _without_contact(random: Generator, sample: Sample, extent: Extent) -> Sample:
    """Black from just below the skin, as when the probe lifts. That black is not urine."""
    x, y = _axes(len(sample.picture))
    end = min(random.uniform(0.03, 0.2), 0.8 * extent.top) - random.uniform(0, 0.8) * (x - 0.5) ** 2
    picture = sample.picture * np.clip((end - y) / random.uniform(0.01, 0.1), 0, 1)
    # A box round what echoes remain is a sliver, and is stretched to fill the square.
    rows = max(4, round(len(picture) * random.choice([random.uniform(0.12, 0.3), 1])))
    picture = np.asarray(cv2.resize(picture[:rows], picture.shape), np.float32)
    nothing = np.zeros_like(picture)
    return Sample(picture, nothing, np.ones_like(picture), nothing, bladder=False)


def _on_other_scanner(random: Generator, sample: Sample, extent: Extent, strength: float) -> Sample:
    picture, pool, field = sample.picture, sample.pool, sample.field
    if random.random() < 0.5 * strength:
        picture = picture * _dimming(random, len(picture), extent)
    picture = other_scanner(random, picture, strength=strength)
    if random.random() < 0.15:
        picture += random.uniform(0, 0.12) * (1 - picture)
    if random.random() < 0.35 * strength:
        fan = _fan(random, len(picture))
        if (pool * fan).sum() >= 0.85 * pool.sum():
            field, pool = field * fan, pool * fan
    picture *= field > 0.5
    if random.random() < 0.3:
        picture = with_marks(random, picture)
    if random.random() < 0.04:
        picture = _with_box(random, picture, extent)
    return replace(sample, picture=picture, pool=pool, field=field)


def _dimming(random: Generator, side: int, extent: Extent) -> Field:
    """A gain that is high only behind the bladder, and low near the skin, far down or at the sides."""
    x, y = _axes(side)
    near, far, sides = np.where(random.random(3) < 0.65, random.uniform([0.3, 0.6, 0.4], [0.85, 1, 0.95]), 0)
    gain = 1 - near * np.clip((extent.bottom - y) / max(extent.height, 0.15), 0, 1)
    gain *= 1 - far * np.clip((y - extent.bottom - random.uniform(0.02, 0.2)) / random.uniform(0.1, 0.4), 0, 1)
    aside = (np.abs(x - extent.centre.real) - random.uniform(0.2, 0.6) * extent.width) / random.uniform(0.1, 0.4)
    return np.asarray(gain * (1 - sides * np.clip(aside, 0, 1)), np.float32)


def _fan(random: Generator, side: int) -> NDArray[np.bool_]:
    """Another probe's field of view."""
    x, y = _axes(side)
    across = np.abs(2 * x - 1)
    sides = across < random.uniform(0.05, 0.6) + random.uniform(0.7, 1.8) * y
    return np.asarray(sides & (y < random.uniform(0.82, 1.05) - random.uniform(0, 0.35) * across**2))


def _with_box(random: Generator, picture: Field, extent: Extent) -> Field:
    """The lines round a Doppler window."""
    half_width, flare = random.uniform(0.1, 0.3), random.uniform(1, 1.8)
    top, bottom = extent.centre.imag + random.uniform([-0.3, 0.1], [0, 0.45])
    x = extent.centre.real + half_width * np.array([-1, 1, flare, -flare])
    corners = (np.column_stack([x, [top, top, bottom, bottom]]) * len(picture)).astype(np.int32)
    return np.asarray(cv2.polylines(picture.copy(), [corners], True, (random.uniform(0.25, 0.8),)), np.float32)


def _blob(
    random: Generator,
    side: int,
    place: complex,
    half_width: float,
    half_height: float,
    *,
    rough: float = 0.15,
    blur: float = 1.5,
) -> Field:
    """1 inside an uneven ellipse. `blur` is the width of its edge in pixels."""
    x, y = _axes(side)
    radius = np.hypot((x - place.real) / half_width, (y - place.imag) / half_height)
    radius += random.uniform(0, 2 * rough) * blotches(random, radius.shape, 1.5 / half_height, 1.5 / half_width)
    return np.asarray(np.clip((1 - radius) * min(half_width, half_height) * side / blur + 0.5, 0, 1), np.float32)


def _texture(random: Generator, crop: Crop, side: int) -> Field:
    """Real speckle with a mean of about 1."""
    top, left = random.integers(KEPT // 5, KEPT // 3, 2)
    patch = crop.layers[top : top + KEPT // 2, left : left + KEPT // 2, 0].astype(np.float32) + 4
    grain = cv2.resize(patch / cv2.blur(patch, (21, 21)), (side, side)) - 1
    speckle = random.uniform(0.03, 0.2) * blotches(random, grain.shape, side / 1.5, side / 3)
    return np.asarray(np.clip(1 + random.uniform(0.6, 1.6) * grain + speckle, 0.3, 1.8), np.float32)


def _tissue_level(sample: Sample) -> float:
    tissue = sample.field * (1 - sample.pool)
    return float((sample.picture * tissue).sum() / (tissue.sum() + 1))


def _painted(picture: Field, cover: MatLike, paint: MatLike) -> Field:
    return np.asarray(picture + cover * (np.minimum(paint, 1) - picture), np.float32)


def _axes(side: int) -> tuple[Field, Field]:
    """The x of each column and the y of each row."""
    x = np.linspace(0, 1, side, dtype=np.float32)
    return x, x[:, None]
