"""Seeds that nobody chose: a public random beacon, and a timestamp that shows the freeze came before it.

This package imports without the extra `public`. The calls that need its libraries say so.
"""

from heldout_prereg.public.commitment import Commitment, check_commitment, commit, fetch_signature, randomness
from heldout_prereg.public.services import BadProof

__all__ = ["BadProof", "Commitment", "check_commitment", "commit", "fetch_signature", "randomness"]
