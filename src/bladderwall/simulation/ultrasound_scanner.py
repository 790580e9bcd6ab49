"""A simulated B-mode scanner: beams through scatterers, speckle, artefacts, and the picture on its screen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import cv2
import numpy as np

from bladderwall.scans import GreyHW, PointsN2
from bladderwall.simulation.ultrasound_anatomy import Field, blotches

Probe = Literal["curved", "linear"]

_SOUND_MM_PER_US = 1.54
_LINES = 320
_BANNER_PX = 40


@dataclass(frozen=True)
class UltrasoundScanner:
    """A probe and its settings. A linear probe is a curved one of very large radius."""

    frequency_mhz: float
    radius_mm: float
    half_angle: float
    depth_mm: float
    height_px: int
    pulse_wavelengths: float
    beam_wavelengths: float
    looks: int
    """Independent speckle patterns that are averaged, as in compound imaging."""
    smoothing_px: float
    dynamic_range_db: float
    white_db: float
    gamma: float

    @classmethod
    def random(cls, random: np.random.Generator, probe: Probe, *, depth_mm: float) -> Self:
        curved, processed = probe == "curved", random.random() < 0.45
        radius_mm = random.uniform(15, 65) if curved else 1e4
        return cls(
            frequency_mhz=round(random.uniform(2.3, 5.2) if curved else random.uniform(6.5, 13), 1),
            radius_mm=radius_mm,
            half_angle=random.uniform(0.48, 0.7) if curved else random.uniform(15, 25) / radius_mm,
            depth_mm=depth_mm,
            height_px=int(random.integers(480, 880)),
            pulse_wavelengths=random.uniform(0.3, 0.75),
            beam_wavelengths=random.uniform(0.8, 2.2),
            looks=int(random.integers(2, 5)) if processed else 1,
            smoothing_px=random.uniform(0.5, 1.5) if processed else 0,
            dynamic_range_db=random.uniform(44, 66),
            white_db=random.uniform(16, 31),
            gamma=random.uniform(0.9, 1.7),
        )

    @property
    def wavelength_mm(self) -> float:
        return _SOUND_MM_PER_US / self.frequency_mhz

    @property
    def step_mm(self) -> float:
        """Between samples along a beam."""
        return max(self.wavelength_mm / 3.5, self.depth_mm / 1100)

    @property
    def pixel_mm(self) -> float:
        return (self.depth_mm + self._rise_mm) / (self.height_px - _BANNER_PX - 16)

    @property
    def width_px(self) -> int:
        return 2 * round((self.radius_mm + self.depth_mm) * float(np.sin(self.half_angle)) / self.pixel_mm) + 120

    @property
    def _rise_mm(self) -> float:
        """How far the ends of a curved probe lie above its middle."""
        return float(self.radius_mm * (1 - np.cos(self.half_angle)))

    def beams(self) -> tuple[Field, Field]:
        """The x and z of every sample, as (along the beam, across the beams)."""
        radius = self.radius_mm + np.arange(0, self.depth_mm, self.step_mm)[:, None]
        angle = np.linspace(-self.half_angle, self.half_angle, _LINES)
        return (radius * np.sin(angle)).astype(np.float32), (radius * np.cos(angle) - self.radius_mm).astype(np.float32)

    def to_pixels(self, points_mm: PointsN2) -> PointsN2:
        origin = np.array([self.width_px / 2, _BANNER_PX + self._rise_mm / self.pixel_mm])
        return np.asarray(points_mm / self.pixel_mm + origin, np.float32)

    def echoes(self, amplitude: Field, scatterers: Field) -> Field:
        """Echo power along the beams, from scatterers of unit strength shaped (looks, along, across, 2)."""
        line_mm = 2 * self.half_angle * (self.radius_mm + self.depth_mm / 3) / _LINES
        along = self.pulse_wavelengths * self.wavelength_mm / self.step_mm
        across = max(0.6, self.beam_wavelengths * self.wavelength_mm / line_mm)
        power = np.zeros_like(amplitude)
        for look in scatterers:
            field = cv2.GaussianBlur(look * amplitude[..., None], (0, 0), across, sigmaY=along)
            power += field[..., 0] ** 2 + field[..., 1] ** 2
        return power * np.float32(2 * np.pi * along * across / len(scatterers))

    def with_artefacts(self, random: np.random.Generator, power: Field, urine: Field) -> Field:
        """Add reverberation, side-lobe haze, enhancement behind urine, shadows, uneven gain and noise."""
        rows = len(power)
        front = int(urine.any(axis=1).argmax()) or rows // 4
        clutter = np.zeros_like(power)
        for _ in range(random.integers(0, 4)):
            delay = max(1, round(front * random.uniform(0.1, 1.05)))
            clutter[delay:] += power[:-delay] * 10 ** (random.uniform(-32, -14) / 10)
        fading = np.exp(-np.maximum(np.arange(rows) - front, 0) * self.step_mm / random.uniform(3, 18))
        haze = cv2.blur(power, (61, 9)) * np.roll(power / (cv2.blur(power, (15, 15)) + 1e-9), 7, axis=1)
        power = power + clutter * fading[:, None].astype(np.float32) + haze * 10 ** (random.uniform(-45, -22) / 10)
        gain = np.minimum(np.cumsum(urine, axis=0) * self.step_mm * random.uniform(0, 0.25), 11)
        depth = np.linspace(0, 1, rows, dtype=np.float32)[:, None]
        gain += random.uniform(-16, 3) * depth + random.uniform(0, 2) * blotches(random, power.shape, 4, 5)
        for _ in range(random.choice([0, 0, 1, 2])):
            beams = np.exp(-(((np.arange(_LINES) - random.uniform(0, _LINES)) / random.uniform(6, 35)) ** 2))
            gain -= random.uniform(4, 22) * beams * np.clip((depth - random.uniform(0, 0.6)) * 12, 0, 1)
        noise = 10 ** (random.uniform(-60, -32) / 10) * random.standard_exponential(power.shape, np.float32)
        return np.asarray(power * 10 ** (gain / 10) + noise, np.float32)

    def screen(self, power: Field) -> GreyHW:
        """Compress the echoes, draw them as a fan, and add a banner and a ruler with a tick every 10 mm."""
        grey = np.clip((10 * np.log10(power) - self.white_db) / self.dynamic_range_db + 1, 0, 1) ** self.gamma
        line, sample, z_px = self._fan
        picture = cv2.remap(grey.astype(np.float32), line, sample, cv2.INTER_LINEAR)
        if self.smoothing_px:
            picture = cv2.GaussianBlur(picture, (0, 0), 1.5 * self.smoothing_px, sigmaY=0.6 * self.smoothing_px)
        pixels = np.rint(picture * 255).astype(np.uint8)
        cv2.putText(pixels, f"SIMULATED  {self.frequency_mhz} MHz", (10, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (210,))
        for tick_mm in np.arange(0, self.depth_mm, 10):
            pixels[round(z_px + tick_mm / self.pixel_mm), -22:-12] = 200
        return pixels

    @cached_property
    def _fan(self) -> tuple[Field, Field, np.float32]:
        """The beam and the sample that each pixel shows, and the row of the skin."""
        x_px, z_px = self.to_pixels(np.zeros((1, 2), np.float32))[0]
        x = (np.arange(self.width_px) - float(x_px)) * self.pixel_mm
        z = (np.arange(self.height_px)[:, None] - float(z_px)) * self.pixel_mm + self.radius_mm
        line = ((np.arctan2(x, z) / self.half_angle + 1) * (_LINES - 1) / 2).astype(np.float32)
        return line, ((np.hypot(x, z) - self.radius_mm) / self.step_mm).astype(np.float32), z_px
