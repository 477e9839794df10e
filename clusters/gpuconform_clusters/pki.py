"""Throw-away keys and certificates for the servers of a run."""

import datetime
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from gpuconform_clusters.redaction import SECRETS

Authority = tuple[x509.Certificate, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey]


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


def make_tls(folder: Path, hosts: Sequence[str] = (), authority: Authority | None = None) -> Tls:
    """A certificate for loopback and `hosts`, by default of a new authority. Its files are named as webhooks expect."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tls, (ca, ca_key) = _files_in(folder), authority or _new_authority()
    names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), *map(x509.DNSName, ("localhost", *hosts))]
    ca_id = ca.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    server = (
        _certificate("server", write_key(tls.key), ca.subject)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(ca_id), critical=False)
    )
    for path, certificate in ((tls.ca, ca), (tls.cert, server.sign(ca_key, hashes.SHA256()))):
        path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return tls


def read_authority(certificate: str, key: str) -> Authority:
    SECRETS.add_credential(key)
    loaded = serialization.load_pem_private_key(key.encode(), None)
    assert isinstance(loaded, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
    return x509.load_pem_x509_certificate(certificate.encode()), loaded


def _new_authority() -> Authority:
    key = ec.generate_private_key(ec.SECP256R1())
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # signs certificates
    builder = (
        _certificate("authority", key, _name("authority"))
        .add_extension(x509.BasicConstraints(True, 0), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
    )
    return builder.sign(key, hashes.SHA256()), key


def _name(subject: str) -> x509.Name:
    return x509.Name.from_rfc4514_string(f"CN=gpuconform {subject}")


def _certificate(subject: str, key: ec.EllipticCurvePrivateKey, issuer: x509.Name) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(subject))
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=30))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
