"""Functions that follow a target's curves and steps in any direction: projection pursuit."""

import numpy as np

from tegraph.numerics.algebra import inverse_lower

# These bound the time. The fit need only be near, since its derivatives are projected out too.
_TRIAL_STEPS, _MOST_STEPS = 6, 60
_MOST_SAMPLES = 4000


def ridge_functions(
    places: np.ndarray, target: np.ndarray, n_units: int, rng: np.random.Generator
) -> np.ndarray:
    """Fit a sum of sigmoids by Levenberg–Marquardt, and return its derivatives as columns.

    They span the fit and every small change to it, so its errors of estimation are taken out too.
    """
    inputs = np.column_stack([np.ones(len(places)), places])
    stride = -(-len(places) // _MOST_SAMPLES)
    seen, wanted = inputs[::stride], target[::stride]
    inner = rng.normal(size=(inputs.shape[1], n_units)) * np.sqrt(2 / inputs.shape[1])
    outer = np.linalg.lstsq(_outputs(seen, inner), wanted, rcond=1e-3)[0]
    errors, damping = wanted - _outputs(seen, inner) @ outer, 1.0
    costs = [errors @ errors]
    for _ in range(_MOST_STEPS):
        slopes = _derivatives(seen, inner, outer[:n_units])
        curvature, descent = slopes.T @ slopes, slopes.T @ errors
        for _ in range(8):
            ridge = (damping + 1e-12 * curvature.trace()) * np.eye(len(descent))
            whitener = inverse_lower(np.linalg.cholesky(curvature + ridge))
            step = whitener.T @ (whitener @ descent)
            tried = inner + step[len(outer) :].reshape(inner.shape), outer + step[: len(outer)]
            tried_errors = wanted - _outputs(seen, tried[0]) @ tried[1]
            if tried_errors @ tried_errors < costs[-1]:
                (inner, outer), errors, damping = tried, tried_errors, max(damping / 5, 1e-6)
                break
            damping *= 4
        costs.append(errors @ errors)
        # Fitting noise gains about a sample's share for each weight, and soon gains nothing.
        share = costs[-1] / len(errors)
        if len(costs) > _TRIAL_STEPS and (
            costs[0] - costs[-1] < share * len(descent) / 2
            or costs[-_TRIAL_STEPS] - costs[-1] < share * _TRIAL_STEPS
        ):
            break
    return _derivatives(inputs, inner, np.ones(n_units))


def _outputs(inputs: np.ndarray, inner: np.ndarray) -> np.ndarray:
    return np.hstack([np.tanh(inputs @ inner), inputs])


def _derivatives(inputs: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    outputs = _outputs(inputs, inner)
    steepness = (1 - outputs[:, : len(outer)] ** 2) * outer
    by_inner = (inputs[:, :, None] * steepness[:, None, :]).reshape(len(inputs), -1)
    return np.hstack([outputs, by_inner])
