"""Sends the scans that a reader has accepted to a PACS, as the segmentations and reports of the DICOM export."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from pydicom import DataElement, Dataset, uid
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from bladderwall.errors import BladderwallError, ResultsError, ScanError, UsageError
from bladderwall.exports import check_dicom_extra
from bladderwall.receiving.network import TITLE, Tls
from bladderwall.refresh import refresh
from bladderwall.results.current import is_exported
from bladderwall.results.records import Scan
from bladderwall.results.sent import Delivery, deliveries, noting, outdated_in_pacs
from bladderwall.results.store import Store, opened
from bladderwall.vocabulary import Notify, Progress

_CONNECT_S, _ANSWER_S = 15.0, 120.0


@dataclass(frozen=True)
class Sent:
    """The names of the scans that were `sent`, of those that the PACS `had` already, and why others `failed`.

    Example:
        >>> print(bw.Sent(sent=["a.dcm"]))
    """

    sent: list[str] = field(default_factory=list)
    had: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = {"Sent before, and unchanged": len(self.had), "Not sent": len(self.failed)}
        more = "".join(f" {words}: {count}." for words, count in counts.items() if count)
        return f"Scans sent: {len(self.sent)}.{more}"


def send(
    results: Store | Path | str,
    to: str,
    *,
    calling: str = TITLE,
    tls: Tls | None = None,
    again: bool = False,
    progress: Progress | None = None,
    notify: Notify | None = None,
) -> Sent:
    """Send each accepted scan's segmentation and report to a PACS, unless it has them already.

    Args:
        results: A results folder, open or by its path.
        to: The PACS, as `AE_TITLE@HOST:PORT`.
        calling: The AE title under which the PACS knows this computer.
        tls: Encrypt the connection, and check the PACS's certificate.
        again: Send also what was sent there before.
        progress: Given the scans done and their number.
        notify: Given a line for each thing that is left out.

    Example:
        >>> scan = bw.accept(results, results.scan("transverse.dcm"), reader="Ann")
        >>> with bw.receive("inbox", "received", port=0) as pacs:
        ...     print(bw.send(results, f"PACS@127.0.0.1:{pacs.port}"))
    """
    pacs, outcome, notify = _Pacs(to, calling, tls), Sent(), notify or (lambda _: None)
    check_dicom_extra()
    with opened(results) as store, _keeping_tables_true(store) as outdated:
        scans, earlier = store.scans(), {each.scan: each for each in deliveries(store.folder) if each.to == pacs.name}
        chosen = [scan for scan in scans if _is_ready(scan)]
        if untrue := [file for file, holders in outdated.items() if pacs.name in holders]:
            notify(
                f"Changed, or no longer accepted, since they were sent: {', '.join(untrue)}. "
                "What was sent of them stays in the PACS until it is deleted there."
            )
        if not chosen:
            raise UsageError("nothing was sent: no scan that came as DICOM and shows a bladder is accepted in review")
        if left_out := sum(scan.accepted for scan in scans) - len(chosen):
            notify(f"Accepted scans left out, since they show no bladder or did not come as DICOM: {left_out}.")
        for done, listed in enumerate(chosen):
            if progress:
                progress(done, len(chosen))
            if not _is_ready(scan := store.scan(listed.id, replaced_too=True)):  # a reader may be at work
                continue
            had = before if (before := earlier.get(scan.code)) and before.holds_for(scan) else None
            if had and not again:
                outcome.had.append(scan.file)
                continue
            try:
                _send_scan(store, scan, pacs, had or Delivery.of(scan, pacs.name))
                outcome.sent.append(scan.file)
            except ScanError as error:
                outcome.failed[scan.file] = str(error)
                notify(error.message)
    return outcome


def _is_ready(scan: Scan) -> bool:
    return scan.accepted and is_exported(scan, "dicom")


@contextmanager
def _keeping_tables_true(results: Store) -> Iterator[dict[str, list[str]]]:
    """Give `outdated_in_pacs`. The tables show it, so they are written again if the block has changed it."""
    before = outdated_in_pacs(results, results.scans())
    try:
        yield before
    finally:
        if outdated_in_pacs(results, results.scans()).keys() != before.keys():
            with results.changing():
                pass
            with suppress(ResultsError):  # a table that is open in Excel stays marked as outdated
                refresh(results, ())


def _send_scan(results: Store, scan: Scan, pacs: "_Pacs", delivery: Delivery) -> None:
    from bladderwall.exports.dicom import dicom_objects

    datasets = list(dicom_objects(results, scan).values())
    _give_lasting_uids(datasets, scan, delivery.state)
    with noting(results.folder, delivery):
        pacs.store(datasets, scan.file)


def _give_lasting_uids(datasets: Sequence[Dataset], scan: Scan, state: str) -> None:
    """One acceptance always gets the same UIDs, so that a second attempt leaves no second copy in the PACS."""
    acceptance = [scan.source.sha256, state, scan.ruling.time if scan.ruling else ""]
    own = dict.fromkeys(each for dataset in datasets for each in (dataset.SeriesInstanceUID, dataset.SOPInstanceUID))
    lasting = {old: uid.generate_uid(entropy_srcs=[*acceptance, str(number)]) for number, old in enumerate(own)}

    def rename(_: Dataset, element: DataElement) -> None:
        if element.VR == "UI" and element.VM == 1 and element.value in lasting:
            element.value = lasting[element.value]

    for dataset in datasets:
        dataset.walk(rename)
        dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID


class _Pacs:
    def __init__(self, to: str, calling: str, tls: Tls | None) -> None:
        title, _, place = to.strip().rpartition("@")
        host, port = None, None
        with suppress(ValueError):
            host, port = (parts := urlsplit(f"//{place}")).hostname, parts.port
        if not (title and host and port):
            raise UsageError(f"{to!r} does not name a PACS: give its AE title, host and port, as in PACS@192.0.2.9:104")
        for each in (title, calling):
            if not (0 < len(each.strip()) <= len(each) <= 16 and each.isascii() and each.isprintable()) or "\\" in each:
                raise UsageError(f"{each!r} is no AE title, which has up to 16 plain letters, digits and signs")
        self.name = f"{title}@{place.lower()}"
        self._title, self._host, self._port, self._calling = title, host, port, calling
        self._tls: tuple[ssl.SSLContext, str] | None = (tls.for_sending(), host) if tls else None

    def store(self, datasets: Sequence[Dataset], name: str) -> None:
        with self._association({dataset.SOPClassUID for dataset in datasets}) as association:
            for dataset in datasets:
                status = None
                with suppress(RuntimeError):  # which is how pynetdicom says that the PACS has hung up
                    status = association.send_c_store(dataset).get("Status")
                if status is None:
                    raise ScanError(f"{name}: the connection broke before the PACS answered; send again")
                if code_to_category(status) not in (STATUS_SUCCESS, STATUS_WARNING):
                    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "no known reason"))[1]
                    raise ScanError(f"{name}: the PACS refused its results ({status:04X}, {meaning})")

    @contextmanager
    def _association(self, classes: set[uid.UID]) -> Iterator[Association]:
        """One for each scan, since a PACS would not wait while a long study's files are made."""
        entity = AE(self._calling)
        entity.connection_timeout, entity.dimse_timeout, entity.network_timeout = _CONNECT_S, _ANSWER_S, _ANSWER_S
        for each in classes:
            entity.add_requested_context(each, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
        try:
            association = entity.associate(self._host, self._port, ae_title=self._title, tls_args=self._tls)
        except (OSError, UnicodeError) as error:
            raise self._failure(f"cannot be found ({getattr(error, 'strerror', error)})") from error
        try:
            if association.is_rejected:
                raise self._failure(f"refused the connection: it must know this computer as {self._calling}")
            if refused := [context.abstract_syntax for context in association.rejected_contexts]:
                raise self._failure(f"does not take {' or '.join(sorted(each.name for each in refused if each))}")
            if not association.is_established:
                check = "the certificates" if self._tls else "whether it needs TLS"
                raise self._failure(f"does not answer: check its host and port, and {check}")
            yield association
        finally:
            association.release()

    def _failure(self, what: str) -> BladderwallError:
        return BladderwallError(f"{self.name} {what}. What was sent so far is noted, and is not sent twice")
