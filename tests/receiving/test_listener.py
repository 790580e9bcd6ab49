import errno
import io
import socket
import ssl
import struct
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import made_files as made
import numpy as np
import pydicom
import pytest
from hospital import HERE, association, certificate, store
from pydicom import uid
from pynetdicom import AE, evt
from waiting import PATIENCE_S, eventually

from bladderwall.errors import UsageError
from bladderwall.reading.dicom.pixels import SampleFormat, check_supported
from bladderwall.receiving import listener
from bladderwall.receiving.listener import KEPT_CLASSES, MEASURED_CLASSES, SYNTAXES, VERIFICATION, listening
from bladderwall.receiving.network import Listening, Tls


@contextmanager
def service(*, port=0, allow=(), max_mb=10, max_connections=10, tls=None, keep=None):
    seen = SimpleNamespace(files=[], lines=[])
    keep = keep or (lambda parts: seen.files.append(pydicom.dcmread(io.BytesIO(b"".join(parts)))))
    where = Listening.of(HERE, port, allow, max_mb, max_connections)
    with listening(where, tls and tls.for_receiving(), keep, seen.lines.append) as seen.port:
        yield seen


@pytest.fixture
def is_hung_up(monkeypatch):
    """The service waits longer than the test, so that its own time limit cannot be what hangs up."""
    monkeypatch.setattr(listener, "_GREETING_S", 2 * PATIENCE_S)

    def wait(connection):
        connection.settimeout(PATIENCE_S)
        try:
            with suppress(ConnectionError):
                while connection.recv(1024):
                    pass
        except TimeoutError:
            return False
        return True

    return wait


def test_it_answers_an_echo_and_keeps_what_it_is_sent():
    entity, dataset = AE(), made.ultrasound()
    entity.add_requested_context(VERIFICATION)
    with service() as seen:
        link = entity.associate(HERE, seen.port)
        assert link.send_c_echo().Status == 0
        link.release()
        assert store(seen.port, dataset) == [0]
    assert (seen.files, seen.lines) == ([dataset], [])


def test_every_syntax_that_it_takes_can_be_read_and_none_with_loss_is_asked_for():
    for syntax in set(SYNTAXES) - set(uid.MPEGTransferSyntaxes):
        check_supported(syntax, SampleFormat(8, 8, 1, 8, 8, 0, 0, "MONOCHROME2", "OB"))
    entity = AE()
    entity.add_requested_context(uid.UltrasoundImageStorage, [uid.JPEGBaseline8Bit, uid.ImplicitVRLittleEndian])
    with service() as seen:
        link = entity.associate(HERE, seen.port)
        assert link.accepted_contexts[0].transfer_syntax == [uid.ImplicitVRLittleEndian]
        link.release()


def test_every_class_that_it_offers_to_take_is_stored():
    datasets = [made.dicom(each, "US") for each in (*MEASURED_CLASSES, *KEPT_CLASSES)]
    for _ in range(2):  # a second service in one process finds the retired classes registered
        with service() as seen:
            assert store(seen.port, *datasets) == [0] * len(datasets)


def test_other_modalities_are_not_taken():
    with service() as seen:
        assert store(seen.port, made.dicom(uid.CTImageStorage, "CT")) == [None]
        eventually(lambda: "only ultrasound and MRI" in "".join(seen.lines))


def test_a_file_that_could_not_be_kept_is_not_called_stored():
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with service(keep=full) as seen:
        assert store(seen.port, made.ultrasound()) == [0xA700]
    assert "No space left" in seen.lines[0]
    with service(keep=lambda _: 1 / 0) as seen:
        assert store(seen.port, made.ultrasound()) == [0xC211]


def test_a_connection_that_breaks_within_a_file_leaves_nothing_and_the_next_gets_through():
    dataset, packets = made.ultrasound(np.zeros((1000, 1000), np.uint8)), []

    def cut(event):
        packets.append(event)
        if len(packets) == 4:
            event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)

    with service(max_connections=2) as seen:
        assert store(seen.port, dataset, evt_handlers=[(evt.EVT_DATA_SENT, cut)]) == [None]
        assert store(seen.port, dataset) == [0]
    assert seen.files == [dataset]


def test_the_limit_on_size_is_for_each_file():
    small, large = (made.ultrasound(np.zeros((rows, 1000), np.uint8)) for rows in (1500, 2500))
    with service(max_mb=2) as seen:
        assert store(seen.port, small, small, large) == [0, 0, None]
    assert (len(seen.files), "2 MB at most" in seen.lines[0]) == (2, True)


@pytest.mark.parametrize("opening", [struct.pack(">BBL", 1, 0, 2**30), b"GET / HTTP/1.1\r\n\r\n"])
def test_what_is_no_dicom_greeting_is_hung_up_on(opening, is_hung_up):
    with service() as seen, socket.create_connection((HERE, seen.port)) as connection:
        connection.sendall(opening)
        assert is_hung_up(connection)
        assert store(seen.port, made.ultrasound()) == [0]


def test_connections_are_limited_and_a_closed_one_makes_room():
    dataset = made.ultrasound()
    with service(max_connections=2) as seen:
        with association(seen.port, [dataset]), association(seen.port, [dataset]):
            assert store(seen.port, dataset) == [None]
        assert "2 connections are open" in seen.lines[0]
        eventually(lambda: store(seen.port, dataset) == [0])


def test_stopping_waits_for_no_sender(is_hung_up):
    with service() as seen:
        connection = socket.create_connection((HERE, seen.port))
        connection.sendall(b"\x01\0\0")
        assert store(seen.port, made.ultrasound()) == [0]
    with connection:
        assert is_hung_up(connection)


@pytest.mark.parametrize(("allow", "answer"), [("127.0.0.2", None), (["127.0.0.2", "127.0.0.0/31"], 0)])
def test_only_allowed_senders_are_heard(allow, answer):
    with service(allow=allow) as seen:
        assert store(seen.port, made.ultrasound()) == [answer]
    assert seen.lines == ["Refused 127.0.0.1, which is not among the allowed senders."] * (answer is None)


@pytest.mark.parametrize(
    ("address", "allow", "cause"),
    [
        *((address, (), "--allow") for address in ("0.0.0.0", "::", "192.0.2.7")),
        *(("0.0.0.0", [everybody], "no particular") for everybody in ("0.0.0.0/0", "::/0", "0.0.0.0")),
        ("0.0.0.0", ["scanner"], "IP address"),
        ("", (), "IP addresses"),
    ],
)
def test_settings_that_would_let_anybody_in_cannot_be_made(address, allow, cause):
    with pytest.raises(UsageError, match=cause):
        Listening.of(address, 0, allow, 1, 1)


def test_a_port_in_use_is_said_so():
    with service() as seen, pytest.raises(UsageError, match="another port"), service(port=seen.port):
        pass


def test_tls_lets_in_only_a_sender_with_a_trusted_certificate(tmp_path):
    (own, own_key), (scanner, scanner_key), (other, other_key) = (certificate(tmp_path, name) for name in "abc")
    dataset = made.ultrasound()

    def sending(**files):
        return store(seen.port, dataset, tls_args=(Tls(trusted=own, **files).for_sending(), HERE))

    with service(tls=Tls(certificate=own, key=own_key, trusted=scanner)) as seen:
        with socket.create_connection((HERE, seen.port)):  # it never shakes hands, and holds nobody up
            assert sending(certificate=scanner, key=scanner_key) == [0]
        assert sending(certificate=other, key=other_key) == sending() == store(seen.port, dataset) == [None]
    assert seen.files == [dataset]
    assert Tls(certificate=own, key=own_key).for_receiving().verify_mode == ssl.CERT_NONE
    for wrong in (Tls(certificate=own, key=other_key), Tls(certificate=tmp_path / "none.pem"), Tls(trusted=own)):
        with pytest.raises(UsageError, match="TLS"):
            wrong.for_receiving()
