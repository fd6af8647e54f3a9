"""An estimator of your own is one method, and then works in every analysis."""

import numpy as np
from scipy.stats import rankdata

import tegraph as tg


class Ranks(tg.Estimator):
    """Linear information between ranks, which outliers cannot sway."""

    def cmi(self, source, target, given):
        def spread(*parts):
            ranks = rankdata(np.hstack(parts), axis=0)
            return np.linalg.slogdet(np.atleast_2d(np.cov(ranks.T)))[1]

        apart = spread(source, given) + spread(target, given)
        return (apart - spread(given) - spread(source, target, given)) / 2


if __name__ == "__main__":
    skewed = np.exp(3 * tg.simulate.linear_gaussian(1000).data.to_frame())
    print(tg.discover(skewed, estimator=Ranks()))
