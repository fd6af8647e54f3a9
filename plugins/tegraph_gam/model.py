"""A target's forecaster given some terms, and the score tests of what a source would add to it."""

import math
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tegraph.contracts import Terms
from tegraph.numerics.columns import at_lag
from tegraph_gam import families
from tegraph_gam.basis import Basis, products, products_among
from tegraph_gam.regression import solved, whitener
from tegraph_gam.scores import ChiSquare, Scores, partialled

# Products grow with the square of the terms, so only the strongest get nonlinear functions.
MOST_NONLINEAR_TERMS = 8
#: Shares of the level (weighted Bonferroni) for a source's line; for that with its square and
#: products; for all its curves; for the product of a pair of variables; for its effect on the
#: variance; and on each cosine of the errors. Most links show in the line, or a pair's product.
SHARES = np.array([0.7, 0.15, 0.075, 0.7, 0.075, 0.1, 0.1, 0.1])
#: Above this p-value a source's line is all that would enter a fit.
NOTABLE = 0.05
# A finite basis leaves out some share of a curve, which any proxy of the model's terms would pick
# up in a long series. So a source has to tell more than this share of what the curves gained.
_BEYOND_THE_BASIS = 0.02
_FREQUENCIES = np.arange(2, 5)
# The first is p = 0.0005. Above the second, the errors' tails are what departs from normal.
_CLEAR_DEPARTURE, _HEAVY_KURTOSIS = 20, 5


class Evidence(NamedTuple):
    """`log_pvalue` is of all the tests together. The others are of the one that stands for the
    gain in log-likelihood: the significant one, or else that of the line."""

    log_pvalue: float
    statistic: float
    dof: float


class Noise(NamedTuple):
    """Functions of a Gaussian fit's errors, with the `design` partialled out, in rows: their size,
    and if they are not bell-shaped, cosines of their ranks (Neyman's smooth test)."""

    functions: np.ndarray
    design: np.ndarray
    whitener: np.ndarray


class Model:
    """The columns of a target are fitted in turn, each given those before: the chain rule."""

    def __init__(self, basis: Basis, target: Terms, given: Terms, rows: np.ndarray) -> None:
        self.basis, self.rows = basis, rows
        embedding, terms = basis.embedding, {term: basis.of(term, rows) for term in sorted(given)}
        self.fits: list[families.Fit] = []
        #: For each fit, the functions that a source is multiplied by.
        self.factors: list[np.ndarray] = []
        # For each fit, the two terms that each function on offer is made from, or -1.
        self._owners: list[np.ndarray] = []
        earlier: list[np.ndarray] = []
        for term in target:
            for column in basis.columns[embedding.variable(term)]:
                values = at_lag(basis.values[:, column], rows, embedding.lag(term))
                line = at_lag(basis.linear[column], rows, embedding.lag(term))
                if values.min() < values.max():
                    self._fit(values, line, basis.counted[column], terms, earlier)
                    earlier.append(line[None])

    def _fit(
        self, values: np.ndarray, line: np.ndarray, counted: bool, terms: dict, earlier: list
    ) -> None:
        common = [np.ones((1, len(values))), self.basis.nuisance(line, self.rows, counted=counted)]
        blocks = [(part, -1, -1) for part in (*common, *earlier)]
        blocks += [(own.linear, term, -1) for term, own in terms.items()]
        n_common, n_fixed = sum(map(len, common)), sum(len(block[0]) for block in blocks)
        if len(terms) > MOST_NONLINEAR_TERMS:
            terms = _strongest(terms, np.concatenate([block[0] for block in blocks]), line)
        blocks += [(own.squares, term, -1) for term, own in terms.items()]
        n_smooth = sum(len(block[0]) for block in blocks)
        blocks += [(own.curves, term, -1) for term, own in terms.items()]
        pairs = combinations(terms, 2)
        blocks += [(products(terms[a].factors, terms[b].factors), a, b) for a, b in pairs]
        functions = np.concatenate([block[0] for block in blocks])
        if self.basis.has_many_nuisance_terms:
            functions[n_common:] = self._cleared(functions[n_common:])

        high = values == values.max()
        if (high | (values == values.min())).all():
            fit = families.generalised(families.Bernoulli(high), functions, n_fixed)
        elif counted:
            fit = families.generalised(families.NegativeBinomial(values), functions, n_fixed)
        else:
            fit = families.gaussian(line, functions, n_fixed, n_smooth)
        self.fits.append(fit)
        self.factors.append(
            np.concatenate([*(own.factors for own in terms.values()), common[0][:0]])
        )
        self._owners.append(np.repeat([b[1:] for b in blocks], [len(b[0]) for b in blocks], axis=0))

    def wald(self, term: int) -> float:
        """About -log(p) for a term of this model, from the functions of it that the means use."""
        statistic, dof = 0.0, 0
        for fit, owners in zip(self.fits, self._owners, strict=True):
            own = (owners[fit.used] == term).any(axis=1)
            half, slopes = fit.whitener[:, own], fit.slopes[own]
            statistic, dof = statistic + slopes @ solved(half.T @ half, slopes), dof + len(slopes)
        return -ChiSquare(statistic, dof).log_pvalue

    def _cleared(self, functions: np.ndarray) -> np.ndarray:
        return self.basis.without_nuisance(functions, self.rows)

    @cached_property
    def noises(self) -> list[Noise | None]:
        return [None if fit.noise_design is None or fit.exact else _noise(fit) for fit in self.fits]

    def evidence(self, source: Terms, *, serial: bool = False) -> Evidence:
        """With `serial`, the variance also allows for autocorrelation."""
        terms = [self.basis.of(term, self.rows) for term in source]
        linear, squares, curves, own = (np.concatenate(parts) for parts in zip(*terms, strict=True))
        first, last = len(curves), len(curves) + len(linear) + len(squares)
        among, variables = products_among(terms), set(map(self.basis.embedding.variable, source))
        paired = slice(last, last + len(among[0]) if len(source) == len(variables) == 2 else last)
        runs = slice(first, first + len(linear)), slice(first, None), slice(last if first else 0)
        sums = np.zeros((len(SHARES), 2))
        for fit, factors, noise in zip(self.fits, self.factors, self.noises, strict=True):
            if fit.exact:
                continue
            joint = [*among, products(own, factors)]
            functions = self._cleared(np.concatenate([curves, linear, squares, *joint]))
            scores = Scores(functions * fit.roots, fit.design, fit.whitener, serial)
            tests = scores.tests(fit.errors, *runs, paired, binary=fit.binary)
            if noise:
                sizes, *cosines = noise.functions
                used = functions[first : None if cosines else last]
                scores = Scores(used, noise.design, noise.whitener, serial)
                tests += scores.tests(sizes, slice(last - first))
                tests += [scores.tests(cosine, slice(None))[0] for cosine in cosines]
            sums[: len(tests)] += np.maximum(
                np.subtract(tests, [_BEYOND_THE_BASIS * fit.curvature, 0]), 0
            )
        tests = [ChiSquare(*row) for row in sums.tolist()]
        # A test with nothing beyond the line leaves its share to the others.
        distinct = [at for at, test in enumerate(tests) if test.dof > tests[0].dof * (0 < at < 3)]
        total = SHARES[distinct].sum()
        logs = [(tests[at].log_pvalue + math.log(total / SHARES[at]), at) for at in distinct]
        log_pvalue, best = min([(0.0, 0), *logs])
        return Evidence(log_pvalue, *tests[best if log_pvalue < math.log(NOTABLE) else 0])


def _departure(errors: np.ndarray) -> float:
    """Neyman's smooth test of normality: χ² with 4 degrees of freedom."""
    sample = errors[:: len(errors) // 1000 + 1]
    means = np.cos(np.pi * np.arange(3, 7)[:, None] * ndtr(sample)).mean(axis=1)
    return float(2 * len(sample) * means @ means)


def _noise(fit: families.Fit) -> Noise:
    errors, design = fit.errors, np.asarray(fit.noise_design)
    functions = [np.abs(errors)]
    # Heavy tails show in the size. What a mean and a variance miss is two modes, or hard bounds.
    light = np.mean(functions[0] ** 4) < _HEAVY_KURTOSIS
    if light and _departure(errors) > _CLEAR_DEPARTURE:
        ranks = np.empty(len(errors))
        ranks[np.argsort(errors)] = (np.arange(len(errors)) + 0.5) / len(errors)
        functions += list(np.cos(np.pi * _FREQUENCIES[:, None] * ranks))
    half = whitener(np.asarray(fit.noise_gram))
    rest = partialled(np.array(functions), design, half)
    variances = np.einsum("ij,ij->i", rest, rest) / max(len(errors) - len(design), 1)
    return Noise(rest / np.sqrt(variances + 1e-12)[:, None], design, half)


def _strongest(terms: dict, fixed: np.ndarray, line: np.ndarray) -> dict:
    """The terms with the largest t ratios: in a linear model, whose inputs `fixed` end with their
    lines, or for a square or a product against its residuals."""
    half = whitener(fixed @ fixed.T)
    slopes = half.T @ (half @ (fixed @ line))
    errors = line - slopes @ fixed
    ratios = slopes**2 / (half**2).sum(axis=0) / (errors.var() + 1e-12)
    factors = np.concatenate([own.factors for own in terms.values()])
    weighted = factors * errors
    joint = (weighted @ factors.T) ** 2 / (weighted**2 @ factors.T**2 + 1e-30)

    def owners(part: str) -> np.ndarray:
        return np.repeat(range(len(terms)), [len(getattr(own, part)) for own in terms.values()])

    sums = np.bincount(owners("linear"), ratios[-len(owners("linear")) :])
    np.maximum.at(sums, owners("factors"), joint.max(axis=1, initial=0))
    kept = np.argsort(-sums, kind="stable")[:MOST_NONLINEAR_TERMS]
    return {term: own for at, (term, own) in enumerate(terms.items()) if at in kept}
