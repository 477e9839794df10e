"""Throw-away keys and certificates for servers on loopback."""

import datetime
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gpuconform_clusters.redaction import SECRETS


@dataclass(frozen=True)
class Tls:
    ca: Path
    cert: Path
    key: Path


def write_private(path: Path, data: bytes) -> Path:
    path.touch(mode=0o600)
    path.write_bytes(data)
    return path


def write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.PrivateFormat.TraditionalOpenSSL
    text = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    SECRETS.add_credential(text.decode())
    write_private(path, text)
    return key


def _files_in(folder: Path) -> Tls:
    return Tls(folder / "ca.crt", folder / "tls.crt", folder / "tls.key")


def read_tls(folder: Path) -> Tls | None:
    """What `make_tls` has made there."""
    if not (tls := _files_in(folder)).cert.exists():
        return None
    SECRETS.add_credential(tls.key.read_text())
    return tls


def make_tls(folder: Path, hosts: Sequence[str] = ()) -> Tls:
    """A new authority, and its certificate for loopback and `hosts`. The files have the names that webhooks expect."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tls = _files_in(folder)
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), write_key(tls.key)
    names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, ("localhost", *hosts))]
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # signs certificates
    authority = _certificate("authority", ca_key, ca_key).add_extension(x509.BasicConstraints(True, 0), critical=True)
    server = _certificate("server", key, ca_key).add_extension(x509.SubjectAlternativeName(names), critical=False)
    for path, builder in ((tls.ca, authority.add_extension(usage, critical=True)), (tls.cert, server)):
        path.write_bytes(builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    return tls


def _certificate(
    subject: str, key: ec.EllipticCurvePrivateKey, ca_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN=gpuconform {subject}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=gpuconform authority"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=30))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
    )
