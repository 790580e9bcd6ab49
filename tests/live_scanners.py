"""Stand-ins for a running scanner: pictures of its screen, and a real pyigtl server on loopback."""

import signal
from functools import cache

import cv2
import numpy as np
import pyigtl
from results_folders import views

MM = 0.4
"""The scale of `screen` without zoom."""
PATIENCE_S = 60


@cache
def screen(zoom=1.0, *, ruler=False, turn=0):
    """A bladder below a banner with a name. Each `turn` has other noise, so that the picture is not taken as frozen."""
    scan = views()[0]
    k = zoom * scan.scale.x_mm / MM
    warp = np.array([[k, 0, 280 - k * scan.pixels.shape[1] / 2], [0, k, 50]])
    pixels = cv2.warpAffine(scan.pixels, warp, (560, 440))
    noise = np.random.default_rng(turn).integers(0, 4, pixels.shape, np.uint8)
    pixels = cv2.add(pixels, noise * (pixels > 8))
    cv2.putText(pixels, "DOE JANE 1234567", (10, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 1)
    for number, row in enumerate(np.arange(50, 430, 10 * zoom / MM).round().astype(int) if ruler else ()):
        pixels[row, 540 : 540 + (5 if number % 5 else 12)] = 240
    return pixels


class Server(pyigtl.OpenIGTLinkServer):
    """pyigtl's own server, but for giving a send longer than 10 ms on a busy machine."""

    def __init__(self, port=0):
        super().__init__(port=port)
        for number, handler in self._previous_signal_handlers.items():
            signal.signal(number, handler)
        self.port = self.server_address[1]
        self.address = f"igtl://127.0.0.1:{self.port}"
        self.stamp_s = 1000.0

    def _send_queued_message_from_socket(self, socket):
        socket.settimeout(PATIENCE_S)
        sent = super()._send_queued_message_from_socket(socket)
        socket.settimeout(0.01)
        return sent

    def show(self, pixels, mm=None, device="Image"):
        """Send one picture, a tenth of a second after the last by the scanner's clock."""
        self.stamp_s += 0.1
        matrix = np.diag([*np.broadcast_to(mm or 1.0, 2), 1, 1])
        message = pyigtl.ImageMessage(pixels[None], matrix, timestamp=self.stamp_s, device_name=device)
        self.send_message(message, wait=False)


def in_step(server, session, pictures, mm=None):
    """Send each picture once the one before has been measured, and give the results."""
    results = []
    for pixels in pictures:
        server.show(pixels, mm)
        results.append(next(session))
    return results


def screens(count, zoom=1.0, *, ruler=False):
    return [screen(zoom, ruler=ruler, turn=turn % 2) for turn in range(count)]
