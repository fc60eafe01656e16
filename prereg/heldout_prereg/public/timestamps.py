"""RFC 3161 timestamps: an authority signs a hash together with the time at which it saw it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from heldout_prereg.errors import InputError
from heldout_prereg.public import services
from heldout_prereg.public.services import BadProof

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

SIGSTORE = "https://timestamp.sigstore.dev/api/v1/timestamp"
SIGSTORE_ROOT = "2aca8fea5d3ce48b01cc77076293c280e6c23ffe44034757ee7833ca9f45d633"


@dataclass(frozen=True)
class Stamped:
    """When a message existed, in Unix seconds: by `time`, give or take the authority's stated `accuracy`."""

    time: float
    accuracy: float


@dataclass(frozen=True)
class Trust:
    """An authority's root certificate, and those below it. The one that signs comes first."""

    root: "Certificate"
    below: tuple["Certificate", ...]

    @property
    def fingerprint(self) -> str:
        from cryptography.hazmat.primitives.hashes import SHA256

        return self.root.fingerprint(SHA256()).hex()

    def verified(self, stamp: bytes, message: bytes) -> Stamped:
        """Raises BadProof unless the stamp is this authority's, and over this message."""
        with services.needing_the_extra():
            from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

        try:
            response = decode_timestamp_response(stamp)
            # A stamp need not hold the certificate that signed it.
            signer = self.below[0] if self.below and not response.signed_data.certificates else None
            builder = VerifierBuilder(
                tsa_certificate=signer, intermediates=list(self.below), roots=[self.root]
            )
            builder.build().verify_message(response, message)
        except (ValueError, VerificationError) as error:
            raise BadProof(f"the timestamp does not verify ({str(error)[:200]})") from None
        info = response.tst_info
        # Rounded up to whole seconds, which covers any milliseconds too.
        accuracy = 1 + (info.accuracy.seconds or 0) if info.accuracy else 1
        return Stamped(info.gen_time.timestamp(), accuracy)


def authority() -> str:
    return os.environ.get(services.AUTHORITY) or SIGSTORE


def trusted_roots() -> list[Trust]:
    """The one for new freezes comes first."""
    shipped = _trust_in(Path(__file__).with_name("sigstore.pem").read_text(encoding="ascii"))
    own = services.file_named_by(services.ROOT)
    return [shipped] if own is None else [_trust_in(own), shipped]


def request_stamp(message: bytes) -> bytes:
    """The authority's reply, not yet verified. It is sent only the message's hash."""
    with services.needing_the_extra():
        from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    query = TimestampRequestBuilder(message, HashAlgorithm.SHA256).build()
    return services.request(authority(), query.as_bytes(), "application/timestamp-query")


def _trust_in(pem: str) -> Trust:
    with services.needing_the_extra():
        from cryptography.x509 import load_pem_x509_certificates

    try:
        certificates = load_pem_x509_certificates(pem.encode())
    except ValueError:
        certificates = []
    roots = [each for each in certificates if each.issuer == each.subject]
    if len(roots) != 1:
        where = f"{os.environ.get(services.ROOT)} ({services.ROOT})"
        raise InputError(f"{where}: needs exactly one root certificate in PEM form, not {len(roots)}")
    return Trust(roots[0], tuple(each for each in certificates if each not in roots))
