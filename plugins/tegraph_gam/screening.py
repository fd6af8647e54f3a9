"""Approximate score tests of every candidate at once, from two matrix products."""

import numpy as np

from tegraph_gam.basis import products
from tegraph_gam.model import SHARES, Model

# The rest are tried only on the leaders, as each costs a row for every cosine and lag.
_FACTORS_OF_A_COSINE = 2


def screened(model: Model, lines: np.ndarray, squares: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """About -log(p) for each term, from its line, its square, its products and its variance.

    `lines` and `squares` are of every column, shape (row, column). Only a line has the model
    partialled out, so the others read low for a term that resembles the model's own.
    """
    embedding, rows = model.basis.embedding, model.rows
    lags, at_lag = np.unique(embedding.lag(terms), return_inverse=True)
    best = np.zeros((len(lags), lines.shape[1]))

    def times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Shape (function, lag, column)."""
        shifted = np.zeros((len(left), len(lags), len(right)), np.float32)
        unbroken = rows[-1] - rows[0] + 1 == len(rows)
        for place, lag in enumerate(lags.tolist()):
            earlier = slice(rows[0] - lag, rows[-1] + 1 - lag) if unbroken else rows - lag
            shifted[:, place, earlier] = left
        return (shifted.reshape(-1, len(right)) @ right).reshape(len(left), len(lags), -1)

    kurtosis = np.maximum(np.einsum("ij,ij->j", squares, squares) / len(squares) - 1, 0.1)
    for fit, factors, noise in zip(model.fits, model.factors, model.noises, strict=True):
        scores, weights = fit.errors * fit.roots, fit.roots**2
        shapes = noise.functions if noise else factors[:0]
        axes = (fit.whitener[: fit.n_fixed, : fit.n_fixed] @ fit.design[: fit.n_fixed]) * fit.roots
        joint = products(shapes[1:], factors[:_FACTORS_OF_A_COSINE])
        left = [scores[None], scores * factors, shapes, joint, axes]
        ends = np.cumsum([len(part) for part in left])[:-1]
        line, by_factor, by_shape, by_both, explained = np.split(
            times(np.concatenate(left), lines) ** 2, ends
        )
        square, modelled, observed, *of_shapes = times(
            np.vstack([scores, weights, scores**2, shapes]), squares
        )
        # A score's variance is about the larger of the model's and the sandwich estimate.
        variance = np.maximum(modelled, observed) + 1e-30
        unexplained = np.maximum(1 - explained.sum(axis=0) / (modelled + 1e-30), 1e-5)
        of_line = line[0] / variance / unexplained / 2 + np.log(SHARES[0])
        others = [square**2 / (max(weights.sum(), scores @ scores) * kurtosis + 1e-30)]
        others += [*(by_factor / variance), *(by_both / len(rows))]
        others += [
            (a + b**2 / kurtosis) / len(rows) for a, b in zip(by_shape, of_shapes, strict=True)
        ]
        of_others = np.max(others, axis=0) / 2 + np.log(SHARES[1] / len(others))
        best += np.maximum(np.maximum(of_line, of_others), 0)
    columns = model.basis.columns
    starts = np.cumsum([0, *map(len, columns)])[:-1]
    best = np.maximum.reduceat(best[:, np.concatenate(columns)], starts, axis=1)
    return best[at_lag, embedding.variable(terms)]


def screened_pairs(model: Model, pairs: np.ndarray) -> np.ndarray:
    """About -log(p) for each row of two terms, from their product and their difference."""
    terms, places = np.unique(pairs, return_inverse=True)
    parts = [model.basis.of(term, model.rows).linear for term in terms]
    lines, starts = np.vstack(parts), np.cumsum([0, *map(len, parts)])[:-1]
    best = np.zeros((len(lines),) * 2)
    for fit in model.fits:
        weighted, scores = lines * fit.roots, lines * (fit.errors * fit.roots)
        variances = np.maximum(weighted**2 @ lines.T**2, scores**2 @ lines.T**2)
        of_products = (scores @ lines.T) ** 2 / (variances + 1e-30)
        known = fit.whitener @ (fit.design @ weighted.T)
        gram, along = weighted @ weighted.T - known.T @ known, scores.sum(axis=1)
        own, squares = gram.diagonal(), along**2
        of_lines = (
            np.outer(own, squares) + np.outer(squares, own) - 2 * gram * np.outer(along, along)
        )
        of_lines /= np.maximum(np.outer(own, own) - gram**2, 1e-9 * np.outer(own, own) + 1e-30)
        best += np.maximum(of_products, of_lines) / 2
    best = np.maximum.reduceat(np.maximum.reduceat(best, starts, axis=0), starts, axis=1)
    return best[tuple(places.reshape(pairs.shape).T)]
