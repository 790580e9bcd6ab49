"""The default, the paper's method and other tools on the same real MRI: Jaccard of the outer edge, and time.

Every method gets the same start outline and one thread, and is scored on the other labelled pictures. A peer works on
a crop about the start, and goes outwards from it. Registration and flow carry a soft mask from each picture to the
next, and SAM 2.1 tracks them as a video.
"""

import time
from itertools import pairwise

import cv2
import numpy as np
from data_folder import data_parser
from mri_accuracy import outer_edges, outer_jaccard
from peer_cache import answer

from bladderwall.cli.printing import aligned
from bladderwall.methods import Method
from bladderwall.mri.tracking import track_start

CROP_PX = 160


def demons():
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)

    def field(earlier, later):
        fixed, moving = (sitk.GetImageFromArray(picture.astype(np.float32)) for picture in (later, earlier))
        moving = sitk.HistogramMatching(moving, fixed, 128, 7)
        found = None
        for shrink in (4, 2, 1):
            pair = [sitk.BinShrink(image, [shrink] * 2) for image in (fixed, moving)]
            registration = sitk.FastSymmetricForcesDemonsRegistrationFilter()
            registration.SetNumberOfIterations(50)
            registration.SetStandardDeviations(2.0)
            found = registration.Execute(*pair, *([] if found is None else [sitk.Resample(found, pair[0])]))
        return sitk.GetArrayFromImage(found)

    return carried_by(field)


def optical_flow():
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    return carried_by(lambda earlier, later: flow.calc(later, earlier, None))


def carried_by(field):
    """`field` gives, for each pixel of the later picture, the (x, y) step to its place in the earlier one."""

    def follow(pictures, start):
        grid, masks = np.dstack(np.indices(start.shape)[::-1]), [start.astype(np.float32)]
        for earlier, later in pairwise(pictures):
            places = (grid + field(earlier, later)).astype(np.float32)
            masks.append(cv2.remap(masks[-1], places, None, cv2.INTER_LINEAR))
        return np.stack(masks) > 0.5

    return follow


def sam():
    import peer_sam

    return peer_sam.as_video()


OURS = ("auto", "paper")
PEERS = {"demons": demons, "optical-flow": optical_flow, "sam": sam}


def by_us(method, study):
    """The masks, and the processor's seconds. A volume is tracked to its ends, which the peers are spared."""
    series, start, started = study.series, study.start, time.process_time()
    _, tracking = track_start(series, [start], method=Method.of(method, None))
    return tracking.labels > 0, time.process_time() - started


def by_peer(name, study):
    """The same for a peer. It takes slices and time points alike, and goes only as far as there are labels."""
    start, drawn = study.start, outer_edges(study)
    box = [slice(max(0, int(at.mean()) - CROP_PX // 2), int(at.mean()) + CROP_PX // 2) for at in start.mask.nonzero()]
    pictures = np.concatenate(study.series.voxels)[:, *box]
    pictures = (255 * pictures / np.quantile(pictures, 0.995)).clip(0, 255).astype(np.uint8)
    masks, seconds = np.zeros_like(np.concatenate(drawn)), 0.0
    labelled = np.flatnonzero(drawn.any(axis=(2, 3)))
    for way, end in ((1, labelled[-1]), (-1, labelled[0])):
        if len(order := np.arange(start.slice, end + way, way)) > 1:
            masks[order, *box], spent = answer(name, PEERS[name], pictures[order], start.mask[*box])
            seconds += spent
    return masks.reshape(drawn.shape), seconds


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in ("t2", "stacks", "sweeps"):
        if not (studies := options.data.studies(name)):
            continue
        rows = [(f"{name}, {len(studies)} cases", "Jaccard", "worst", "median processor s")]
        for method in options.methods:
            if method == "paper" and name != "sweeps":
                continue  # it follows outlined slices through time, and does not spread to other slices
            run = by_us if method in OURS else by_peer
            masks, seconds = zip(*(run(method, study) for study in studies), strict=True)
            scores = list(map(outer_jaccard, studies, masks))
            rows.append((method, f"{np.mean(scores):.3f}", f"{min(scores):.3f}", f"{np.median(seconds):.2f}"))
        print(aligned(rows), flush=True)


if __name__ == "__main__":
    main()
