"""The design and the prior for which a derivation is claimed to hold."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from slabspec.errors import InputError, build_unknown_name_error, format_list
from slabspec.inclusion import normalize_names


class PriorVariant(NamedTuple):
    """A departure from the paper's model."""

    description: str
    symbols: tuple[str, ...] = ()  # a formula that takes one of these assumes the variant
    conflicts: tuple[str, ...] = ()  # the symbols and variants that have no meaning under it


PRIOR_VARIANTS = {
    "point-mass": PriorVariant("a point-mass spike"),
    "per-term-scales": PriorVariant("scales for each term"),
    "g-prior": PriorVariant("a g-prior", ("g",), ("tau0", "tau1", "per-term-scales")),
    "jeffreys": PriorVariant("Jeffreys' prior of σ²", conflicts=("sigma2",)),
    "beta-binomial": PriorVariant("a beta-binomial prior", ("u", "v"), ("alpha", "s", "size_prior", "size-prior")),
    "size-prior": PriorVariant("a prior on model size", ("size_prior",), ("alpha", "s")),
    "weights": PriorVariant("observation weights", ("weights",)),
}


@dataclass(frozen=True)
class DerivationAssumptions:
    """The restrictions under which a derivation is claimed to hold. `variants` are keys of `PRIOR_VARIANTS`."""

    orthogonal: bool
    known_sigma2: bool
    variants: tuple[str, ...] = ()

    @property
    def variant_descriptions(self) -> list[str]:
        """A noun phrase for each variant."""
        return [PRIOR_VARIANTS[name].description for name in self.variants]


def infer_variants(stated: str | Iterable[str], symbols: Collection[str], takes_any_symbol: bool) -> tuple[str, ...]:
    """The `stated` variants, and those that `symbols` imply. g without a or b implies Jeffreys' prior."""
    names = set(normalize_names(stated))
    if unknown := sorted(names - PRIOR_VARIANTS.keys()):
        raise build_unknown_name_error("assumption", unknown[0], PRIOR_VARIANTS)
    names |= {name for name, variant in PRIOR_VARIANTS.items() if set(variant.symbols) & set(symbols)}
    if "g-prior" in names and not takes_any_symbol and {"a", "b", "sigma2"}.isdisjoint(symbols):
        names.add("jeffreys")
    variants = {name: variant for name, variant in PRIOR_VARIANTS.items() if name in names}
    for variant in variants.values():
        if conflicts := [name for name in variant.conflicts if name in {*symbols, *names}]:
            raise InputError(
                f"This derivation assumes {variant.description}, so it cannot use {format_list(conflicts)}. "
                "Check the formulas for each prior separately."
            )
    return tuple(variants)


def format_assume_option(variant: str) -> str:
    """The instruction that states `variant`."""
    return f"pass --assume {variant} (in Python, assume={variant!r})"
