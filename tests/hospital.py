"""A hospital on loopback for tests: scans as a scanner sends them, DCMTK's sender, and an Orthanc to be the PACS."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import made_files as made
import numpy as np
import pytest
from pydicom import uid
from pynetdicom import AE
from results_folders import mri_study, views
from waiting import PATIENCE_S, eventually

HERE = "127.0.0.1"


def still(variant=0, frames=None, **elements):
    """A bladder with a scale, or with `frames` a clip of it. Each variant has other pixels and another UID."""
    view = views()[0]
    pixels = np.stack([frame.pixels for frame in frames]) if frames else np.roll(view.pixels, variant, axis=1)
    scale = (frames[0] if frames else view).scale
    box = (0, 0, pixels.shape[-1] - 1, pixels.shape[-2] - 1)
    regions = [made.region(box, (scale.x_mm / 10, scale.y_mm / 10))]
    return made.ultrasound(pixels, regions=regions, **{"SOPInstanceUID": f"1.2.3.7.{variant + 1}"} | elements)


def mri_series(time_point):
    series = mri_study().series
    voxels = (series.voxels.clip(0) * 3000 / series.voxels.max()).astype(np.uint16)
    shared = {
        "step_mm": series.slice_step_mm,
        "PixelSpacing": np.round([series.scale.y_mm, series.scale.x_mm], 4).tolist(),
        "StudyInstanceUID": "1.2.3.44",
        "SeriesInstanceUID": f"1.2.9.{time_point}",
    }
    return [
        made.mri_picture(time_point, index, pixels, SOPInstanceUID=f"1.2.9.{time_point}.{index}", **shared)
        for index, pixels in enumerate(voxels[time_point])
    ]


@contextmanager
def association(port, datasets, **options):
    entity = AE("SCANNER")
    entity.acse_timeout = entity.dimse_timeout = PATIENCE_S
    for pair in dict.fromkeys((each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in datasets):
        entity.add_requested_context(*pair)
    link = entity.associate(HERE, port, bind_address=(HERE, 0), **options)
    try:
        yield link
    finally:
        link.release()


def store(port, *datasets, **options):
    """Send over one connection, and give each answer's status, or None where there was no answer."""
    with association(port, datasets, **options) as link:
        return [link.send_c_store(each).get("Status") if link.is_established else None for each in datasets]


@contextmanager
def receive_command(inbox, out, *options):
    """`bladderwall receive` in a process of its own, which is killed at the end. Gives the process and its port."""
    command = [sys.executable, "-m", "bladderwall", "receive", inbox, "-o", out, "--port", "0", *options]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(next(filter(None, (re.search(r"port (\d+)", line) for line in process.stderr)))[1])
        finally:
            process.kill()


def program(name):
    """A system program. pynetdicom puts a `storescu` of its own beside Python, and Orthanc is in sbin."""
    folders = [each for each in (*os.get_exec_path(), "/usr/sbin") if Path(each) != Path(sys.executable).parent]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def storescu(port, *arguments):
    command = [program("storescu"), HERE, port, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE_S)


def free_port():
    with socket.create_server((HERE, 0)) as listener:
        return listener.getsockname()[1]


def certificate(folder, name):
    """A self-signed one for loopback. Gives it and its key."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HERE}"]
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
    subprocess.run([*command, "-out", paths[0], "-keyout", paths[1]], capture_output=True, check=True)
    return paths


class Orthanc:
    def __init__(self):
        self.dicom_port, self.http_port = free_port(), free_port()
        self.address = f"ORTHANC@{HERE}:{self.dicom_port}"

    def call(self, path, body=None, method=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{HERE}:{self.http_port}/{path}", data, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE_S) as answer:
            content = answer.read()
        return content if path.endswith("/file") else json.loads(content or "null")

    def is_up(self):
        with suppress(OSError):
            return self.call("system")

    def forward(self, port):
        """Send all that it holds to a service on this computer."""
        self.call("modalities/research", ["BLADDERWALL", HERE, port], "PUT")
        return self.call("modalities/research/store", self.call("patients"))


@contextmanager
def orthanc(folder):
    pacs = Orthanc()
    settings = {"DicomAet": "ORTHANC", "DicomPort": pacs.dicom_port, "HttpPort": pacs.http_port}
    settings |= {"StorageDirectory": str(folder), "IndexDirectory": str(folder), "RemoteAccessAllowed": False}
    settings |= {"DicomCheckCalledAet": True, "DicomScuPreferredTransferSyntax": uid.ImplicitVRLittleEndian}
    # It cannot be bound to one address, so it is told to serve none but loopback.
    settings |= {"DicomAlwaysAllowStore": False, "DicomAlwaysAllowEcho": False, "DicomCheckModalityHost": True}
    settings |= {"DicomModalities": {"research": ["BLADDERWALL", HERE, pacs.dicom_port]}}
    folder.mkdir()
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with subprocess.Popen([program("Orthanc"), folder / "orthanc.json"], stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: pacs.is_up() or process.poll() is not None)
            assert process.poll() is None, "Orthanc did not start"
            yield pacs
        finally:
            process.kill()
