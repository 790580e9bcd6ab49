"""Pictures of one scanner, whose depth ruler gains half ticks when it is zoomed."""

import cv2
from results_folders import run_here, views, without_ruler

WHOLE, HALVES = (12, 5, 5, 5, 5), (12, 2, 5, 2, 5, 2, 5, 2, 5, 2)


def save_with_ruler(path, step_px, lengths=WHOLE, margin_px=60):
    pixels = cv2.copyMakeBorder(without_ruler(views()[0].pixels), 0, 0, 0, margin_px, cv2.BORDER_CONSTANT)
    for number, row in enumerate(range(30, len(pixels) - 30, step_px)):
        pixels[row : row + 2, -30 : -30 + lengths[number % len(lengths)]] = 255
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), pixels)


def measured_with_rulers(folder, **rulers):
    """folder/out, from a picture for each name. A ruler is its step in pixels and its pattern of ticks."""
    for shift, (name, ruler) in enumerate(rulers.items()):
        save_with_ruler(folder / "scans" / f"{name}.png", *ruler, margin_px=60 + shift)
    run_here([folder / "scans"], folder / "out")
    return folder / "out"
