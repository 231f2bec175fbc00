"""Training of multiresolution Structural JFA: a JFA for each coarse level, and then the levels' weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sjfa_tools.factors.corpus import BLOCK_ROWS, Corpus
from sjfa_tools.factors.jfa import Jfa
from sjfa_tools.factors.levels import Multiresolution
from sjfa_tools.factors.training import JfaSettings, held_out_speakers, train_jfa
from sjfa_tools.gmm.coarse import CoarseMixtures, coarse_levels
from sjfa_tools.gmm.tree import Tree
from sjfa_tools.parallel import in_blocks, ordered_map
from sjfa_tools.progress import log

_ITERATIONS = 3  # more gain nothing on so few nodes
_RELEVANCE = 4.0
_SESSION_RANK_A_NODE = 4
_MOST_SPEAKERS, _MOST_RECORDINGS = 64, 8  # that are held out, and of each of them
_LEAST_SPEAKERS = 4
_USUAL_WEIGHT, _WEIGHT_DEVIATION = 0.2, 0.1  # of a level's standardised scores, where the Gaussians' weigh 1
_NONTARGET_ODDS = 9
_KERNEL_GAIN = 2  # an SVM uses a coarse level less than a linear score does


def train_levels(leaves: Jfa, tree: Tree, corpus: Corpus, settings: JfaSettings) -> Multiresolution:
    mixtures = CoarseMixtures(leaves.ubm, tree, levels := coarse_levels(tree))
    if not levels:
        log.warning(
            "no level of the tree has three Gaussians per node, so the model is plain JFA; "
            "levels need a larger UBM, or a smaller --shape in build-tree"
        )
        return Multiresolution.of(leaves, mixtures, [], np.ones(1), np.ones(1))
    coarse = in_blocks(lambda rows: tuple(mixtures.statistics(corpus.read(rows))), len(corpus), BLOCK_ROWS // 2)
    corpora = [Corpus.of(statistics, corpus.sizes) for statistics in coarse]

    def trained(number: int) -> Jfa:
        nodes, columns = (gmm := mixtures.gmms[number]).shape
        own = replace(
            settings,
            speaker_rank=min(settings.speaker_rank, nodes // 2),
            session_rank=min(settings.session_rank, nodes * min(_SESSION_RANK_A_NODE, columns - 1)),
            iterations=min(settings.iterations, _ITERATIONS),
            relevance=_RELEVANCE,
            saturation=0.0,
        )
        return train_jfa(gmm, corpora[number], own, quiet=True)

    models = list(ordered_map(trained, range(len(levels)), "levels", ahead=len(levels)))
    weights, shares = _weights_and_shares([leaves, *models], [corpus, *corpora])
    for gmm, share in zip(mixtures.gmms, shares[1:], strict=True):
        log.info("the level of %d nodes has a share of %.3f", gmm.shape[0], share)
    return Multiresolution.of(leaves, mixtures, models, weights, shares)


def _weights_and_shares(models: Sequence[Jfa], corpora: Sequence[Corpus]) -> tuple[np.ndarray, np.ndarray]:
    """Each model's factor in a linear score, and its share of a kernel, from that in a recording's own score."""
    held_out = held_out_speakers(sizes := corpora[0].sizes)
    is_enough = held_out.sum() >= _LEAST_SPEAKERS
    chosen = np.flatnonzero(held_out if is_enough else sizes)[:_MOST_SPEAKERS]
    counts = np.minimum(sizes[chosen], _MOST_RECORDINGS)
    rows = np.concatenate([np.arange(count) for count in counts]) + np.repeat((sizes.cumsum() - sizes)[chosen], counts)
    speakers = np.repeat(chosen, counts)

    def scores(number: int) -> np.ndarray:
        model, corpus = models[number], corpora[number]
        evidence = model.evidence(corpus.read(rows))
        if is_enough and model.speaker.rank:
            model = _without_speakers(model, corpus.only(~held_out))
        return model.offsets_from(evidence).reshape(len(rows), -1) @ model.test_vectors(evidence).T

    raw = np.array(list(ordered_map(scores, range(len(models)), ahead=len(models))), np.float64)
    are_strangers = speakers[:, None] != speakers
    weights = np.array([1, *[_USUAL_WEIGHT] * (len(models) - 1)])
    if is_enough:
        weights[1:] = _fusion_weights(_standardised(_standardised(raw, are_strangers, 1), are_strangers, 2), speakers)
    if are_strangers.any():
        weights /= np.maximum(raw.std(axis=(1, 2), where=are_strangers), 1e-20)
    weights /= weights[0]
    own = weights * np.maximum(np.trace(raw, axis1=1, axis2=2), 1e-20)
    own[1:] *= _KERNEL_GAIN
    return weights, own / own.sum()


def _without_speakers(model: Jfa, others: Corpus) -> Jfa:
    """One EM step makes V a combination of the others' statistics, so that it forgets the held-out speakers."""
    one_each = others.only(np.arange(len(others.sizes)) < BLOCK_ROWS).mapped(model.compensated).by_speaker()
    sums = model.speaker.expect(one_each.read(np.arange(len(one_each))))
    return replace(model, speaker=model.speaker.maximised(sums, True))


def _standardised(scores: np.ndarray, are_strangers: np.ndarray, axis: int) -> np.ndarray:
    mean, deviation = (moment(scores, axis, keepdims=True, where=are_strangers) for moment in (np.mean, np.std))
    return (scores - mean) / np.maximum(deviation, 1e-20)


def _fusion_weights(scores: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Logistic regression on scores (models, recordings, recordings), as if each recording gave one target trial.

    The result is the weight of each model but the first, which weighs 1. A prior keeps it near the usual weight.
    """
    from scipy.optimize import minimize

    first, second = np.triu_indices(len(speakers), 1)
    inputs, signs = scores[:, first, second], np.where(is_target := speakers[first] == speakers[second], 1, -1)
    counts = len(speakers) * np.where(is_target, 1 / is_target.sum(), _NONTARGET_ODDS / (~is_target).sum())

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        scale, offset, weights = *point[:2], point[2:]
        fused, surprise = inputs[0] + weights @ inputs[1:], (weights - _USUAL_WEIGHT) / _WEIGHT_DEVIATION
        losses = np.logaddexp(0, -signs * (scale * fused + offset))
        slopes = counts * signs * np.expm1(-losses)
        of_weights = scale * inputs[1:] @ slopes + surprise / _WEIGHT_DEVIATION
        return counts @ losses + surprise @ surprise / 2, np.array([fused @ slopes, slopes.sum(), *of_weights])

    start = np.array([1, -5, *[_USUAL_WEIGHT] * (len(scores) - 1)])
    bounds = [(0, None), (None, None), *[(0.01, 1)] * (len(scores) - 1)]
    return minimize(loss_and_gradient, start, jac=True, bounds=bounds).x[2:]
