"""Confidence intervals for estimates."""

from typing import NamedTuple

from scipy.special import stdtrit


class Uncertain(NamedTuple):
    """A bias-corrected estimate in nats, with its standard error."""

    value: float
    n_samples: int
    error: float
    dof: int

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        quantile = float(stdtrit(self.dof, 0.975))
        # Near 0 it is the square root of TE that is normal, so the upper end reaches further.
        skew = quantile**2 / (2 * self.n_samples)
        margin = quantile * self.error
        return max(self.value - margin, 0.0), self.value + margin + skew
