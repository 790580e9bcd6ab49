"""A worker process. It reads tasks from its standard input and answers on its standard output.

Decoding happens only here, so a file that crashes or hangs its decoder costs one worker and not the batch.
"""

import gc
import os
import pickle
import queue
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import BinaryIO

from bladderwall.errors import BladderwallError, ScanError
from bladderwall.reading.failures import as_scan_error


def main(preloaded: list[str]) -> None:
    """The first of the `preloaded` modules is imported in any case, and the others only while no task is waiting."""
    # Decoders print to standard output, and on Windows a pending read of standard input blocks loading libraries.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, tasks), daemon=True).start()

    def answer(finished: bool, value: object) -> None:
        answers.write(pickle.dumps((finished, value)))
        answers.flush()

    gc.disable()  # imports leave no garbage, and what they make need never be searched for any
    for module in preloaded:
        with suppress(Exception):  # the first task meets the same error, and reports it
            import_module(module)
        if not tasks.empty():
            break
    gc.freeze()
    gc.enable()
    answer(False, None)
    while True:
        request = tasks.get()
        try:
            answer(True, pickle.loads(request).run(lambda update: answer(False, update)))
        except BladderwallError as error:
            answer(True, error if isinstance(error, ScanError) else ScanError(error.message, advice=error.advice))
        except Exception as error:
            answer(True, as_scan_error(error))


def _receive(requests: BinaryIO, tasks: queue.SimpleQueue[bytes]) -> None:
    """Queue each task, and end the process as soon as its parent has gone."""
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1:])
