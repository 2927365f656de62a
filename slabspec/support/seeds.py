"""Seeds that a result can record."""

import secrets

from slabspec.errors import validate_integer


def resolve_seed(random_seed: int | None) -> int:
    """Validate `random_seed`, or choose a seed if it is None."""
    return secrets.randbelow(2**32) if random_seed is None else validate_integer("random_seed", random_seed, minimum=0)
