"""The storage service on the network: what it accepts, whom it lets in, and what it answers."""

import errno
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

from pydicom import Dataset, uid
from pynetdicom import AE, evt, register_uid
from pynetdicom.association import Association
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.transport import AssociationServer, AssociationSocket

from bladderwall.errors import UsageError
from bladderwall.receiving.network import TITLE, Listening
from bladderwall.vocabulary import Notify

Keep: TypeAlias = Callable[[Sequence[bytes | memoryview]], object]
"""Given the parts of a DICOM file. It returns once they are safe, or raises an OSError."""

VERIFICATION = uid.UID("1.2.840.10008.1.1")
_RETIRED_CLASSES = {
    "UltrasoundImageStorageRetired": "1.2.840.10008.5.1.4.1.1.6",
    "UltrasoundMultiFrameImageStorageRetired": "1.2.840.10008.5.1.4.1.1.3",
}
"""Old scanners still send these, and pynetdicom hangs up on a class that it has not been told of."""
MEASURED_CLASSES = (
    *(uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage),
    *map(uid.UID, _RETIRED_CLASSES.values()),
    *(uid.SecondaryCaptureImageStorage, uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage),
    *(uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, uid.MultiFrameTrueColorSecondaryCaptureImageStorage),
    *(uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage),
)
KEPT_CLASSES = (
    *(uid.EnhancedUSVolumeStorage, uid.BasicTextSRStorage, uid.EnhancedSRStorage, uid.ComprehensiveSRStorage),
    *(uid.Comprehensive3DSRStorage, uid.KeyObjectSelectionDocumentStorage, uid.SegmentationStorage),
    *(uid.GrayscaleSoftcopyPresentationStateStorage, uid.EncapsulatedPDFStorage, uid.RawDataStorage),
)
"""These come with an exam. Were they refused, many senders would call the whole exam failed, and send it again."""
PLAIN_SYNTAXES = (
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian),
    *(uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian),
)
SYNTAXES = (
    *PLAIN_SYNTAXES,
    *(uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless),
    *(uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000),
    *(uid.MPEG2MPML, uid.MPEG2MPHL, uid.MPEG4HP41, uid.MPEG4HP41BD, uid.MPEG4HP422D, uid.HEVCMP51),
)
"""In order of preference, so that no sender is asked to compress with loss."""

IDLE_S = 60.0
_GREETING_S = 10.0
_GREETING_BYTES = 2**20
_PDU_BYTES = 2**17
_STORED, _OUT_OF_RESOURCES = 0x0000, 0xA700


@contextmanager
def listening(where: Listening, tls: ssl.SSLContext | None, keep: Keep, notify: Notify) -> Iterator[int]:
    """Serve from threads while the block lasts, and give the port."""
    for keyword, retired in _RETIRED_CLASSES.items():
        register_uid(retired, keyword, StorageServiceClass)
    entity = AE(TITLE)
    entity.maximum_pdu_size, entity.acse_timeout, entity.network_timeout = _PDU_BYTES, _GREETING_S, IDLE_S
    entity.maximum_associations = 2**16  # the server counts connections, which covers those that never say anything
    for classes, syntaxes in ((MEASURED_CLASSES, SYNTAXES), ((*KEPT_CLASSES, VERIFICATION), PLAIN_SYNTAXES)):
        for each in classes:
            entity.add_supported_context(each, list(syntaxes))
    try:
        server = _Server(entity, where, tls, keep, notify)
    except OSError as error:
        way_out = "Name another port" if error.errno == errno.EADDRINUSE else "Check the address and the port"
        cause = str(error.strerror).partition(" (while")[0]
        raise UsageError(f"cannot listen on {where.address}, port {where.port}: {cause}. {way_out}") from error
    thread = threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True)
    thread.start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        thread.join()


class _MeteredSocket(AssociationSocket):
    """Reads only so much between two answers. pynetdicom would gather whatever length a sender announces."""

    most_bytes: int
    on_excess: Callable[[], None]
    _read_bytes = 0

    def recv(self, nr_bytes: int) -> bytearray:
        self._read_bytes += nr_bytes
        if self._read_bytes > (self.most_bytes if self.assoc.accepted_contexts else _GREETING_BYTES):
            self.on_excess()
            raise OSError(errno.EMSGSIZE, "too much was sent")
        return super().recv(nr_bytes)

    def send(self, bytestream: bytes) -> None:
        self._read_bytes = 0
        super().send(bytestream)


class _Server(AssociationServer):
    """Each connection has a thread from its first byte, so that a slow TLS handshake holds up nobody else."""

    request_queue_size = 64

    def __init__(self, entity: AE, where: Listening, tls: ssl.SSLContext | None, keep: Keep, notify: Notify) -> None:
        self._where, self._tls, self._keep, self._notify = where, tls, keep, notify
        self._threads: dict[threading.Thread, socket.socket] = {}
        self._own = threading.local()
        handlers: list[Any] = [
            *((evt.EVT_CONN_OPEN, self._opened), (evt.EVT_ACCEPTED, self._accepted)),
            (evt.EVT_C_STORE, self._store),
        ]
        super().__init__(entity, (where.address, where.port), TITLE, entity.supported_contexts, evt_handlers=handlers)

    def server_bind(self) -> None:
        """pynetdicom's own way would let two services share a port on Windows."""
        self.server_close()
        self.socket = socket.create_server(self.server_address, family=self.address_family)
        self.server_address = self.socket.getsockname()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self._threads = {thread: each for thread, each in self._threads.items() if thread.is_alive()}
        if not self._where.allows(sender := client_address[0]):
            self._notify(f"Refused {sender}, which is not among the allowed senders.")
        elif len(self._threads) >= self._where.max_connections:
            self._notify(f"Refused {sender}: {len(self._threads)} connections are open, which is the limit.")
        else:
            return True
        return False

    def process_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            request = self._tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
        thread = threading.Thread(target=self._converse, args=(request, client_address), daemon=True)
        self._threads[thread] = request
        thread.start()

    def _converse(self, connection: socket.socket, client_address: Any) -> None:
        with connection:
            try:
                connection.settimeout(_GREETING_S)
                if isinstance(connection, ssl.SSLSocket):
                    connection.do_handshake()
            except OSError as error:
                cause = getattr(error, "reason", None) or error
                self._notify(f"Refused {client_address[0]}: its TLS handshake failed ({cause}).")
                return
            self.finish_request(connection, client_address)
            association: Association = self._own.association
            while association.is_alive() and (association.dul.ident is None or association.dul.is_alive()):
                association.join(0.05)  # after a mere probe of the port, it outlives the thread that reads for it
            if association.accepted_contexts:  # it may be storing a file
                association.join()

    def shutdown(self) -> None:
        """Close every connection. A sender sends again whatever it had no answer to."""
        socketserver.BaseServer.shutdown(self)
        self.server_close()
        for connection in self._threads.values():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # a TLS socket's own first drops its encryption
        for thread in self._threads:
            thread.join()

    def _opened(self, event: evt.Event) -> None:
        self._own.association = event.assoc
        metered: Any = event.assoc.dul.socket
        # pynetdicom makes the object itself, and has no way to name its class.
        metered.__class__, metered.most_bytes = _MeteredSocket, self._where.max_bytes
        metered.on_excess = lambda: self._notify(
            f"Cut off {event.assoc.requestor.address}: a file may have {self._where.max_bytes / 2**20:g} MB at most."
        )

    def _accepted(self, event: evt.Event) -> None:
        metered: Any = event.assoc.dul.socket
        metered.socket.settimeout(IDLE_S)
        if not event.assoc.accepted_contexts:
            sender = event.assoc.requestor.address
            self._notify(f"{sender} offered nothing that is taken here: only ultrasound and MRI, with their reports.")

    def _store(self, event: evt.Event) -> Dataset:
        request: Any = event.request
        answer = Dataset()
        try:
            self._keep([bytes(128), b"DICM", encode_file_meta(event.file_meta), request.DataSet.getbuffer()])
            answer.Status = _STORED
        except OSError as error:
            cause = error.strerror or error
            self._notify(f"Could not store a file from {event.assoc.requestor.address}, and told it so: {cause}.")
            answer.Status, answer.ErrorComment = _OUT_OF_RESOURCES, "The disk is full or cannot be written to"
        return answer
