"""Lagged arrows, judged again once it is known what their ends share within a step."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from tegraph.contracts import Link, Selection, Task
from tegraph.contracts.embedding import NO_TERMS
from tegraph.discovery.pruned import Pruned, link_terms
from tegraph.discovery.within_step import WithinStep
from tegraph.numerics.pvalues import sidak
from tegraph.same_step.misfit import LEAK


def beyond_sharing(
    result: Pruned, te: Callable[..., np.ndarray], step: WithinStep, parents: Sequence[int]
) -> Pruned:
    """Keep an arrow between variables that move together only if it is stronger forwards in time
    than backwards, and clear of what the target's neighbours could leak.

    ``te(*variables)`` is each arrow's in nats, given the present of these too. Reversal is linear,
    so it cannot judge an arrow that is mostly not, and that one only has to be strong.
    """
    task, links, target = result.task, result.selection.links, result.task.target
    if not any(step.are_related(link.source, target) for link in links):
        return result
    whole = dict(zip((link.source for link in links), te(), strict=True))
    hidden, measured = step.explained(target)
    # What a factor's score misses is spread over all the sources. Under an inexact model, the
    # factor acts within the step, and so reaches a lag only by way of a second leak.
    floor = hidden * step.score_error / len(step.variables)
    if target in step.inexact:
        floor = LEAK * max(measured + max(whole.values()), LEAK * hidden)

    def stands(at: int, link: Link) -> bool:
        if not step.are_related(link.source, target):
            return True
        alone, beside = (step.slopes(target, own).get(link.source, ()) for own in ((), parents))
        nonlinear = whole[link.source] - sum(slope.information for slope in alone)
        strong = max(floor, LEAK * (hidden + measured))
        if nonlinear > max(whole[link.source] / 2, strong) and te(*parents)[at] > strong:
            return True
        excess = max((np.sign(slope.forward) * slope.excess for slope in beside), default=0)
        # One such arrow misleads however many pairs are true, so the level is the whole network's.
        # Where a factor's past has taken out what is shared, this is only a second check.
        n_targets = 1 if step.share_only_factors(link.source, target) else len(step.variables)
        lopsided = sidak(2 * ndtr(-excess), len(task.family) * n_targets) <= task.level.alpha
        return lopsided and sum(slope.information for slope in beside) >= floor

    kept = [link for at, link in enumerate(links) if stands(at, link)]
    return result if len(kept) == len(links) else result.with_links(kept)


def retest_task(result: Pruned, parents: Sequence[int], doubtful: Collection[int]) -> Task:
    """For `retest`: the target's arrows, with its `parents` and other neighbours within a step."""
    task, terms = result.task, result.task.embedding.terms
    return replace(
        task,
        past=result.past,
        given=np.r_[task.given, terms(parents, 0)],
        candidates=np.concatenate(link_terms(task.embedding, result.selection.links)),
        kept_present=terms(sorted(doubtful), 0),
    )


def retest(task: Task) -> Selection:
    """A term has to hold both with and without the neighbours of no known direction: any may be a
    parent, which passes an effect on, or a child, which is a collider."""
    pvalues, alpha = dict.fromkeys(task.candidates.tolist(), 0.0), task.level.alpha
    has_parents = 0 in task.embedding.lag(task.given)  # or the pruner has tested that model
    for present in [NO_TERMS] * has_parents + [task.present] * bool(len(task.present)):
        search = task.search([*task.past, *task.candidates, *present])
        pvalues = {t: max(p, search.test([t], task.level, task.family)) for t, p in pvalues.items()}
        pvalues = {term: pvalue for term, pvalue in pvalues.items() if pvalue <= alpha}
    return Selection(task.target, task.links(pvalues))


def retested(result: Pruned, again: Selection) -> Pruned:
    """`result` with the lags that passed `retest`, and the larger p-values."""
    before = {link.source: link.pvalue for link in result.selection.links}
    links = [replace(link, pvalue=max(link.pvalue, before[link.source])) for link in again.links]
    return result if links == result.selection.links else result.with_links(links)
