"""How many depth rulers give the right scale when one tick value is stated for a whole set of pictures."""

from data_folder import data_parser

import bladderwall as bw
from bladderwall.reading.files import frame_at
from bladderwall.ultrasound.ruler import find_ruler, scale_from_ruler, typical_ruler

TICK_MM = 10
"""That of the clinic's scanner."""


def main():
    clinic = data_parser(__doc__).parse_args().data.pictures("clinic")
    if not (pictures := [each for each in clinic if each.number("mm_per_pixel")]):
        return
    found = {each: ruler for each in pictures if (ruler := find_ruler(frame_at(bw.read(each.path), 0)))}
    print(f"rulers found: {len(found)} of {len(pictures)}")
    rulers = list(found.values())
    confirmed = [rulers[typical_ruler(rulers)].confirm(TICK_MM)]
    errors = [
        abs(scale.y_mm / each.number("mm_per_pixel") - 1)
        for each, ruler in found.items()
        if isinstance(scale := scale_from_ruler(ruler, confirmed), bw.Scale)
    ]
    print(f"scales given: {len(errors)}, with a largest error of {max(errors):.2%}")
    print(f"left to confirm again: {len(found) - len(errors)}")


if __name__ == "__main__":
    main()
