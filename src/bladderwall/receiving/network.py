"""Where the service listens and to whom, and the certificates for either direction. Each is valid once built."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Self

from bladderwall.errors import UsageError

TITLE = "BLADDERWALL"
LOOPBACK = "127.0.0.1"
PORT = 11112
QUIET_S = 30.0
MAX_MB = 1024
MAX_CONNECTIONS = 10


@dataclass(frozen=True)
class Listening:
    """An address, and the senders and sizes that are let in there."""

    address: str
    port: int
    senders: tuple[IPv4Network | IPv6Network, ...]
    """If there are none, the address is this computer's own, which nobody else can reach."""
    max_bytes: int
    max_connections: int

    @classmethod
    def of(cls, address: str, port: int, allow: Sequence[str] | str, max_mb: float, max_connections: int) -> Self:
        try:
            is_loopback = ip_address(address).is_loopback
        except ValueError:
            raise UsageError(f"cannot listen on {address!r}: give one of this computer's IP addresses") from None
        listed = allow if isinstance(allow, str) else " ".join(map(str, allow))
        senders = tuple(map(_sender, listed.replace(",", " ").split()))
        if not (is_loopback or senders):
            raise UsageError(
                f"other computers can reach {address}, so the allowed senders must be named", advice="use --allow"
            )
        if not 0 <= port <= 65535:
            raise UsageError(f"there is no port {port}: choose one up to 65535")
        if not (0 < max_mb <= 2**20 and max_connections >= 1):
            raise UsageError("--max-mb and --max-connections must be numbers above zero")
        return cls(address, port, senders, int(max_mb * 2**20), max_connections)

    def allows(self, address: str) -> bool:
        return not self.senders or any(ip_address(address) in network for network in self.senders)


def _sender(text: str) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(text)
    except ValueError:
        raise UsageError(
            f"cannot allow {text!r}: give an IP address such as 192.0.2.7, or a network such as 192.0.2.0/24"
        ) from None
    if network.network_address.is_unspecified:
        raise UsageError(f"{text} names no particular sender: allow the address of each scanner or PACS")
    return network


@dataclass(frozen=True, kw_only=True)
class Tls:
    """The PEM files with which to encrypt DICOM traffic.

    Args:
        certificate: This computer's own. Receiving needs one, and some PACS ask a sender for one.
        key: The certificate's private key, with no password, unless it is in the same file.
        trusted: The certificates, or their authorities, that the other end must show. Without it, receiving asks
            for none, and sending trusts the system's authorities.

    Example:
        >>> bw.Tls(certificate="research-pc.pem", key="research-pc.key", trusted="hospital-ca.pem")
    """

    certificate: Path | str | None = None
    key: Path | str | None = None
    trusted: Path | str | None = None

    def for_receiving(self) -> ssl.SSLContext:
        if not self.certificate:
            raise UsageError("receiving with TLS needs this computer's certificate", advice="give --tls-cert")
        with self._explained():
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.trusted)
            context.verify_mode = ssl.CERT_REQUIRED if self.trusted else ssl.CERT_NONE
            return self._with_own(context)

    def for_sending(self) -> ssl.SSLContext:
        if self.key and not self.certificate:
            raise UsageError("a private key needs its certificate", advice="give --tls-cert")
        with self._explained():
            return self._with_own(ssl.create_default_context(cafile=self.trusted))

    def _with_own(self, context: ssl.SSLContext) -> ssl.SSLContext:
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key, password="")  # or it would ask at the terminal
        return context

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            files = ", ".join(str(path) for path in (self.certificate, self.key, self.trusted) if path)
            raise UsageError(
                f"cannot use {files} for TLS ({error.strerror}): they must be PEM files, with a key that fits the "
                "certificate and has no password"
            ) from error
