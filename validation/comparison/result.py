"""The result of judging draws."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from analytic.posterior import ExactPosterior
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.draws.draws import Draws
from validation.inference.judgement import Judgement, Verdict
from validation.inference.test_statistics import Distribution
from validation.records.posterior import build_comparison_record
from validation.result import VerdictResult


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(VerdictResult):
    """A verdict on draws, with the draws and the distributions that they were tested against.

    Attributes:
        judgement: The verdict, and every estimate and check behind it.
        draws: The draws.
        marginals: The exact distribution of each scalar variable, by names such as "beta[x1]".
        scalars: The (chain, draw) values of those variables.
        exact: The exact posterior, if the model is the spike-and-slab regression and can be enumerated.
        run: The sampler's settings, if `validate` made the draws.
        problem: The spike-and-slab problem, or None for another model.
    """

    judgement: Judgement
    draws: Draws
    marginals: Mapping[str, Distribution]
    scalars: Mapping[str, Array]
    exact: ExactPosterior | None = None
    run: Mapping[str, Any] = field(default_factory=dict)
    problem: Problem | None = None

    @property
    def verdict(self) -> Verdict:
        """Equals "agree", "disagree" or "inconclusive"."""
        return self.judgement.verdict

    @property
    def reason(self) -> str:
        """Whether the draws may be used, and the main evidence."""
        return self.judgement.reason

    @property
    def notes(self) -> tuple[str, ...]:
        """For agree, the power. Otherwise the side at fault, the affected terms and the next step."""
        return self.judgement.notes

    def summary(self) -> pd.DataFrame:
        """Exact and sampled means and variances, with MCSE, R-hat and ESS."""
        return pd.DataFrame(map(asdict, self.judgement.estimates)).set_index("name")

    def checks(self) -> pd.DataFrame:
        """Every check, in ascending order of p-value."""
        return pd.DataFrame(map(asdict, self.judgement.checks)).set_index("name").sort_values("p_value")

    def to_record(self) -> dict[str, Any]:
        """All that its report needs."""
        return build_comparison_record(self)

    def _to_brief_record(self) -> dict[str, Any]:
        return build_comparison_record(self, full=False)
