"""Simulated ultrasound of the bladder with known truth: stills, pairs of views and clips."""

from dataclasses import dataclass, replace

import numpy as np

from bladderwall.contours.outlines import outward_normals, to_mask
from bladderwall.notebook import brief
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, MaskHW, PointsN2
from bladderwall.simulation.ultrasound_anatomy import (
    Bladder2D,
    Field,
    air_db,
    bladder_amplitude,
    front_of_bladder,
    tissue_db,
    whole_bladder,
)
from bladderwall.simulation.ultrasound_scanner import Probe, UltrasoundScanner

_LAYERS = ("mucosa_mm", "detrusor_mm", "serosa_mm")


@dataclass(frozen=True, eq=False)
class SimulatedScan:
    """One picture and its truth."""

    pixels: GreyHW
    scale: Scale
    lumen: MaskHW
    bwt_mm: float
    dwt_mm: float
    frequency_mhz: float
    edges: tuple[PointsN2, ...]
    """Closed lines in pixels: the wall's outer and inner edge, then the detrusor's."""
    layers_resolved: bool
    """Whether the pulse and the pixels are fine enough to show the detrusor as a layer of its own."""

    def __repr__(self) -> str:
        return brief(self, "pixels", "bwt_mm", "dwt_mm", "frequency_mhz")


def simulate_still(
    seed: int, *, probe: Probe = "curved", bladder: bool = True, scanner: UltrasoundScanner | None = None
) -> SimulatedScan:
    """Simulate a picture of a random person on a random scanner, with its true outline and thickness.

    Args:
        seed: Chooses the person and the scanner.
        probe: `curved` for the whole bladder, or `linear` for its front wall magnified.
        bladder: Without one, it shows tissue or air.
        scanner: This one, in place of a random one.

    Example:
        >>> simulated = bw.simulate_still(1)
        >>> [still] = bw.measure(simulated.pixels, mm_per_pixel=simulated.scale)
        >>> still.bwt_mm, simulated.bwt_mm
    """
    random = np.random.default_rng(seed)
    anatomy, chosen = _scene(random, probe)
    return _Exam(seed, anatomy, scanner or chosen, empty=not bladder).picture()


def simulate_clip(
    seed: int,
    *,
    probe: Probe = "curved",
    frames: int = 30,
    frame_time_s: float = 0.1,
    swing_mm: float = 0.0,
    cycles_per_minute: float = 4.0,
) -> list[SimulatedScan]:
    """Simulate frames in which the detrusor thickens and thins, as the speckle drifts.

    Args:
        seed: As for `simulate_still`, as is `probe`.
        frames: How many, `frame_time_s` apart.
        swing_mm: From thinnest to thickest, at `cycles_per_minute`.

    Example:
        >>> bw.save_ultrasound("simulated.dcm", bw.simulate_clip(1, frames=3))
    """
    exam = _Exam(seed, *_scene(np.random.default_rng(seed), probe))
    phases = 2 * np.pi * cycles_per_minute / 60 * frame_time_s * np.arange(frames)
    return [exam.picture(thicker_mm=swing_mm / 2 * float(np.sin(phase))) for phase in phases]


def simulate_views(
    seed: int, *, volume_ml: float = 250.0, wall_mm: float | None = None
) -> tuple[SimulatedScan, SimulatedScan]:
    """Simulate the transverse and the sagittal view of one bladder.

    Args:
        seed: Chooses the person and the scanner.
        volume_ml: That of the bladder, which is an ellipsoid.
        wall_mm: The whole wall's thickness, in place of a random one.

    Example:
        >>> transverse, sagittal = bw.simulate_views(1, volume_ml=300)
        >>> bw.volume(transverse.pixels, sagittal.pixels, mm_per_pixel=transverse.scale).volume_ml
    """
    random = np.random.default_rng(seed)
    shape = random.uniform([1.1, 1.15, 0.75], [1.3, 1.35, 0.9])
    width_mm, length_mm, height_mm = shape * np.cbrt(6000 * volume_ml / np.pi / shape.prod())
    top_mm = random.uniform(28, 36)
    scanner = UltrasoundScanner.random(random, "curved", depth_mm=top_mm + height_mm + 40)
    scanner = replace(scanner, radius_mm=60, half_angle=0.62)
    transverse, sagittal = (
        whole_bladder(np.random.default_rng(seed), width_mm=across, height_mm=height_mm, top_mm=top_mm, regular=True)
        for across in (width_mm, length_mm)
    )
    if wall_mm is not None:
        layers = {name: getattr(transverse, name) * wall_mm / transverse.edges_mm[0] for name in _LAYERS}
        transverse, sagittal = replace(transverse, **layers), replace(sagittal, **layers)
    return _Exam(seed, transverse, scanner).picture(), _Exam(seed + 1, sagittal, scanner).picture()


def _scene(random: np.random.Generator, probe: Probe) -> tuple[Bladder2D, UltrasoundScanner]:
    if probe == "linear":
        top_mm = random.uniform(12, 30)
        scanner = UltrasoundScanner.random(random, probe, depth_mm=top_mm + random.uniform(8, 26))
        return front_of_bladder(random, top_mm=top_mm), scanner
    width_mm = random.uniform(22, 105)
    height_mm = np.clip(width_mm * random.uniform(0.4, 1.15), 14, 95)
    top_mm = random.uniform(16, 48 if width_mm > 55 else 62)
    scanner = UltrasoundScanner.random(random, probe, depth_mm=max(90, top_mm + height_mm + random.uniform(15, 65)))
    return whole_bladder(random, width_mm=width_mm, height_mm=height_mm, top_mm=top_mm), scanner


class _Exam:
    """A probe held still on one person. Each picture renews part of the speckle."""

    def __init__(self, seed: int, bladder: Bladder2D, scanner: UltrasoundScanner, *, empty: bool = False) -> None:
        self._seed, self._bladder, self._scanner = seed, bladder, scanner
        self._random = np.random.default_rng([seed, 1])
        x, z = scanner.beams()
        self._distance = np.full_like(x, 99) if empty else bladder.distance_mm(x, z)
        above_mm = bladder.outline_mm[np.abs(bladder.outline_mm[:, 0]) < 25, 1].min() - bladder.edges_mm[0]
        self._tissue = tissue_db(self._random, x, z, abdominal_wall_mm=above_mm - self._random.uniform(0.5, 5))
        if empty and self._random.random() < 0.5:
            self._tissue = air_db(self._random, self._tissue, step_mm=scanner.step_mm)
        self._scatterers: Field | None = None
        field = np.stack([x, z], axis=-1)
        rim = np.vstack([field[0], field[:, -1], field[-1, ::-1], field[::-1, 0]])[::4]
        self._in_view = to_mask(scanner.to_pixels(rim), scanner.height_px, scanner.width_px) & (not empty)

    def picture(self, *, thicker_mm: float = 0.0) -> SimulatedScan:
        scanner = self._scanner
        bladder = replace(self._bladder, detrusor_mm=self._bladder.detrusor_mm + thicker_mm)
        fresh = self._random.standard_normal((scanner.looks, *self._tissue.shape, 2), np.float32)
        self._scatterers = fresh if self._scatterers is None else 0.8 * self._scatterers + 0.6 * fresh
        fixed = np.random.default_rng([self._seed, 2])
        amplitude = bladder_amplitude(fixed, bladder, self._distance, self._tissue, step_mm=scanner.step_mm)
        urine = (self._distance < 0).astype(np.float32)
        pixels = scanner.screen(scanner.with_artefacts(fixed, scanner.echoes(amplitude, self._scatterers), urine))
        normals = outward_normals(bladder.outline_mm)
        edges = tuple(scanner.to_pixels(bladder.outline_mm + offset * normals) for offset in bladder.edges_mm)
        lumen = to_mask(edges[1], *pixels.shape) & self._in_view
        blur_mm = np.hypot(scanner.pulse_wavelengths * scanner.wavelength_mm, 0.7 * scanner.pixel_mm)
        return SimulatedScan(
            pixels=pixels,
            scale=Scale(scanner.pixel_mm, scanner.pixel_mm),
            lumen=lumen,
            bwt_mm=float(bladder.edges_mm[0]),
            dwt_mm=float(bladder.detrusor_mm),
            frequency_mhz=scanner.frequency_mhz,
            edges=edges,
            layers_resolved=bool(bladder.detrusor_mm > 3 * blur_mm),
        )
