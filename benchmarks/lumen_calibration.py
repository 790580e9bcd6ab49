"""Whether the lumen's stated chances come true, on the subjects that the shipped model did not learn from."""

from itertools import pairwise

import numpy as np
from data_folder import data_parser

from bladderwall.models import shipped
from bladderwall.training import lumen
from bladderwall.training.examples import reference_examples
from bladderwall.training.networks import load_weights
from bladderwall.ultrasound.lumen import chance


def reliability(title, stated, true):
    print(title)
    for low, high in pairwise((0, 0.05, 0.25, 0.5, 0.75, 0.9, 1)):
        if (chosen := (stated > low) & (stated <= high)).any():
            shares = f"stated {stated[chosen].mean():.3f}, true {true[chosen].mean():.3f}"
            print(f"  {low:.2f} to {high:.2f}: {chosen.sum():4} samples, {shares}")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--batches", type=int, default=150, help="of 16 augmented samples")
    options = parser.parse_args()
    if not (folder := options.data.find("ultrasound/train")):
        return
    network = lumen.new_network().eval()
    load_weights(network, shipped("lumen").path)
    _, aside = lumen.set_aside(list(reference_examples(folder)))
    # The calibration was fitted on these subjects, but on samples from another seed.
    samples = lumen.judged(network, lumen.LumenBatches([(aside, 1.0)]), options.batches, 1)
    evidence, bladder, dice = (np.array(column) for column in zip(*samples, strict=True))
    present, right = chance(network.calibration.numpy() @ evidence.T)
    print(f"{len(aside)} pictures, {len(bladder)} samples; mean Dice of the bladders {dice[bladder].mean():.3f}")
    reliability("The picture shows a bladder", present, bladder)
    reliability("The outline needs no correction", present * right, bladder & (dice >= lumen.RIGHT_DICE))


if __name__ == "__main__":
    main()
