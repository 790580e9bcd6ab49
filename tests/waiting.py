"""Waiting for another thread or process."""

import time

PATIENCE_S = 240


def eventually(condition):
    """What `condition` gives, once that is true."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
