"""The shipped networks, and the code that runs a model file, be it one of them or the user's own."""

import hashlib
import json
import os
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import UsageError

ROLE_KEY = "bladderwall.role"
SUBJECTS_KEY = "bladderwall.subjects"
_PROVIDERS = ["CUDAExecutionProvider", "CPUExecutionProvider"]
_SHARED: dict[Path, "Network"] = {}

# Otherwise onnxruntime, as it loads, gives the computer a lasting identifier and starts reporting to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Network:
    """An ONNX model. Each call runs on the caller's thread alone, and calls may run side by side."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._content = path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read the model {path}: {error.strerror}") from error

    @classmethod
    def shared(cls, path: Path) -> "Network":
        """A model is loaded once in a process, and again only if its file's content changes."""
        network = cls(path)
        if path not in _SHARED or _SHARED[path].version != network.version:
            _SHARED[path] = network
        return _SHARED[path]

    @cached_property
    def version(self) -> str:
        """A short hash of the file."""
        return hashlib.sha256(self._content).hexdigest()[:12]

    @property
    def role(self) -> str:
        """What the model is for, such as `lumen` or `wall`."""
        if ROLE_KEY not in self._metadata:
            raise UsageError(f"{self.path} was not written by `bladderwall train`")
        return self._metadata[ROLE_KEY]

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subjects that it learned from, where they were named."""
        return tuple(json.loads(self._metadata.get(SUBJECTS_KEY, "[]")))

    @cached_property
    def input_shape(self) -> tuple[int | None, ...]:
        """None stands for an axis of any size."""
        return tuple(size if isinstance(size, int) else None for size in self._session.get_inputs()[0].shape)

    def run(self, inputs: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """The network's outputs for a batch."""
        return list(self._session.run(None, {self._input_name: inputs}))

    @cached_property
    def _input_name(self) -> str:
        return str(self._session.get_inputs()[0].name)

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(self._session.get_modelmeta().custom_metadata_map)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # CUDA has no 8-bit convolution, so such a model would be copied to the card and back between its layers.
        wanted = ["CPUExecutionProvider"] if b"QLinearConv" in self._content else _PROVIDERS
        providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
        try:
            return onnxruntime.InferenceSession(self._content, options, providers=providers)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise UsageError(f"{self.path} is not an ONNX model: pass one that `bladderwall train` wrote") from error


@cache
def shipped(role: str) -> Network:
    """The model that comes with the package for this role."""
    return Network(Path(__file__).with_name(f"{role}.onnx"))


def shipped_versions() -> list[str]:
    """Those of all the models that come with the package, read without loading them."""
    return [shipped(path.stem).version for path in sorted(Path(__file__).parent.glob("*.onnx"))]


def fingerprint(name: str) -> str:
    """Stands for a subject's name, in any letter case, or for a scan's content hash."""
    return hashlib.sha256(name.casefold().encode(errors="backslashreplace")).hexdigest()[:16]
