"""The lumen by the default, --method paper, MONAI's DynUNet and SAM 2.1, side by side on the real sets.

MONAI learns from the shipped model's real training set, and gets the default's scan area, framings, tracing and
runtime. SAM gets the whole picture and the box about the reference outline, so it is told where the bladder is.
Two networks that would take days to train on a processor are timed only: speed does not depend on the weights.
"""

import json
import sys
import time

import cv2
import numpy as np
from data_folder import data_parser
from peer_cache import CACHE, answer
from ultrasound_lumen import by_measure, compared

from bladderwall.contours.outlines import to_mask
from bladderwall.models import Network, shipped
from bladderwall.scans import Box
from bladderwall.training.examples import reference_examples
from bladderwall.ultrasound import paper
from bladderwall.ultrasound.lumen import predict_lumen, trace
from bladderwall.ultrasound.scan_area import find_scan_area

MONAI_SIDE, PAPER_SIDE = 128, 384
NATIVE_SIDE = 512
"""About the scans' own resolution, at which nnU-Net would plan its network."""
TIMED_S, TIMED_PICTURES = 5, 30


def trained_monai(data, steps):
    """It is trained on first use. Without the training set there is none."""
    path = CACHE / f"monai-{MONAI_SIDE}px-{steps}steps.onnx"
    if not (record := path.with_suffix(".json")).exists():
        if not (folder := data.find("ultrasound/train")):
            return None
        import peer_monai

        moments = []

        def progress(done, total, loss):
            moments.append(time.process_time())
            if done % 100 == 0:
                print(f"MONAI: step {done} of {total}, loss {loss:.3f}", file=sys.stderr, flush=True)

        peer_monai.train(reference_examples(folder), path, side=MONAI_SIDE, steps=steps, progress=progress)
        path.with_suffix(".checkpoint").unlink()
        # From the time a step, so that a run which was resumed does not understate its budget.
        record.write_text(json.dumps({"cpu_minutes": np.diff(moments).mean() * steps / 60}))
    print(f"MONAI trained for {steps} steps, in {json.loads(record.read_text())['cpu_minutes']:.0f} processor minutes")
    return Network(path)


def untrained():
    monai, unet = CACHE / f"monai-{NATIVE_SIDE}px-untrained.onnx", CACHE / "paper-unet-untrained.onnx"
    if not (monai.exists() and unet.exists()):
        import peer_monai

        from bladderwall.training import paper_unet

        peer_monai.save(peer_monai.Peer(NATIVE_SIDE), monai, NATIVE_SIDE)
        paper_unet.save(paper_unet.PaperUNet(), unet, side=PAPER_SIDE)
    return {f"MONAI at {NATIVE_SIDE} px": Network(monai), f"the paper's U-Net at {PAPER_SIDE} px": Network(unet)}


def area_of(pixels):
    return find_scan_area(pixels, Box.whole(pixels))


def largest_piece(network, pixels, *, as_still=True):
    """However vague it is. `measure` would refuse a vague one, which is no rule of a peer's."""
    prediction = predict_lumen(network, pixels, area_of(pixels), mirrored=as_still)
    traced = trace(prediction.logits, prediction.box)
    return to_mask(traced[0], *pixels.shape) if traced else np.zeros(pixels.shape, bool)


def load_sam():
    import peer_sam

    return peer_sam.by_box()


def sam(picture):
    """Its mask, and the processor's seconds."""
    left, top, width, height = cv2.boundingRect(picture.lumen().astype(np.uint8))
    return answer("sam", load_sam, picture.grey(), np.array([left, top, left + width, top + height], np.float32))


def median_ms(step, pictures):
    """Processor time, after one call to warm up."""
    step(pictures[0])
    times = []
    for pixels in pictures:
        started = time.process_time()
        step(pixels)
        times.append(time.process_time() - started)
        if sum(times) > TIMED_S:
            break
    return 1000 * np.median(times)


def timings(networks, bladders):
    """From grey pixels to the lumen. A still is scored on several passes of a network, and a clip's frame gets one."""
    pictures = [each.grey() for each in bladders]
    print("Processor ms a picture, on one thread:")
    for name, network in (networks | untrained()).items():
        once = median_ms(lambda pixels, network=network: largest_piece(network, pixels, as_still=False), pictures)
        still = name in networks and median_ms(lambda pixels, network=network: largest_piece(network, pixels), pictures)
        print(f"  {name}: {once:.1f} for one pass" + (f", {still:.1f} as scored" if still else ""))
    print(f"  paper: {median_ms(lambda pixels: paper.find_lumen(pixels, area_of(pixels), None), pictures):.1f}")
    print(f"  SAM: {1000 * np.median([sam(each)[1] for each in bladders]):.0f}")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--monai-steps", type=int, default=8500, help="of 4 pictures each")
    options = parser.parse_args()
    if not (sets := options.data.outlined()):
        return
    CACHE.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    networks, methods = {"auto": shipped("lumen")}, {"auto": by_measure(), "paper": by_measure(method="paper")}
    if monai := trained_monai(options.data, options.monai_steps):
        networks["MONAI"], methods["MONAI"] = monai, lambda picture: largest_piece(monai, picture.grey())
    methods["SAM"] = lambda picture: sam(picture)[0] if picture.is_bladder else None
    print(compared(methods, sets | {"look-alikes": options.data.pictures("look-alikes")}), flush=True)
    timings(networks, [each for pictures in sets.values() for each in pictures if each.is_bladder][:TIMED_PICTURES])


if __name__ == "__main__":
    main()
