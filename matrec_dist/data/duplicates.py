"""The one rule for which photos are copies, which splits, `check`, `evaluate` and ``--from`` all use.

Two photos are copies if their files or pixels are the same, or if their perceptual hashes are close under some
mirroring or quarter turn and their sketches, where both have one, agree.
"""

import binascii
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from matrec_dist.data import perceptual

LOOKALIKE = 64  # differing bits of 256; unrelated photos differ in about 128
SKETCHES_AGREE = 0.3  # the share of opposite cells; unrelated photos have about 0.5
BURST_SECONDS = 2  # the longest gap between two frames of a burst
BURST_NEIGHBOURS = 16
ORDERS = 32  # sorted orders of the hashes, each from another byte on
_REACH = 8  # neighbours on either side in each sorted order
_FIRST_WORD = 26  # differing bits among the 64 lowest frequencies, past which the rest are not compared
_PAIRS_AT_ONCE = 20_000

#: From the hashes asked about and the known ones to their `near_pairs`, which may repeat.
Search = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Looks(NamedTuple):
    """The perceptual hashes and sketches of some photos."""

    hashes: np.ndarray  #: ``(n, 4)``; zeros where there is none
    sketches: np.ndarray  #: ``(n, 2, 16)``


def equal_pairs(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """``(n, 2)`` index pairs that chain together all the equal values, of those where ``among`` is true."""
    indices = np.flatnonzero(among)
    order = indices[np.argsort(values[indices], kind="stable")]
    return np.stack([order[:-1], order[1:]], axis=1)[values[order[:-1]] == values[order[1:]]]


def by_beginning(digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort hexadecimal digests by their first eight digits, which is many times quicker than by all.

    Returns
    -------
    order, tied : numpy.ndarray
        Their indices; and, for each place in that order, whether a neighbour begins alike.
    """
    beginnings = digests.astype("S8").view(">u8").astype(np.uint64)
    order = np.argsort(beginnings)
    tied = np.zeros(len(order), bool)
    tied[1:] = np.diff(beginnings[order]) == 0
    return order, tied | np.roll(tied, -1)


def equal_digests(digests: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """`equal_pairs`, for hexadecimal digests."""
    order, tied = by_beginning(digests)
    may_be_equal = np.zeros(len(digests), bool)
    may_be_equal[order[tied]] = True
    return equal_pairs(digests, may_be_equal & among)


def first_equals(digests: np.ndarray) -> np.ndarray:
    """For each digest, the index of the first that equals it."""
    order, tied = by_beginning(digests)
    alike = np.sort(order[tied])
    _, firsts, kinds = np.unique(digests[alike], return_index=True, return_inverse=True)
    found = np.arange(len(digests))
    found[alike] = alike[firsts[kinds]]
    return found


def identical_pairs(surveys: np.ndarray) -> np.ndarray:
    """Index pairs of surveyed photos with the same bytes or the same pixels, under the same mask."""
    has_look = np.asarray(surveys["look"].any(axis=1))
    return np.concatenate([equal_digests(surveys["key"]), equal_digests(surveys["pixels"], has_look)])


def lookalike_pairs(surveys: np.ndarray, search: Search | None = None) -> np.ndarray:
    """Index pairs of resized, re-saved, mirrored and quarter-turned copies, and of a camera's bursts.

    ``search`` stands in for `near_pairs`, to share its work out.
    """
    looks = Looks(surveys["look"], surveys["sketch"])
    pairs = matches(looks, looks, search)
    copies = _distinct(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1))
    return np.concatenate([copies, _burst_pairs(surveys)])


def _burst_pairs(surveys: np.ndarray) -> np.ndarray:
    cameras, times = surveys["camera"], surveys["taken"]
    dated = np.flatnonzero(times)
    order = dated[np.lexsort((times[dated], cameras[dated]))]
    pairs = []
    for gap in range(1, BURST_NEIGHBOURS + 1):
        earlier, later = order[:-gap], order[gap:]
        close = (cameras[earlier] == cameras[later]) & (times[later] - times[earlier] <= BURST_SECONDS)
        pairs.append(np.stack([earlier, later], axis=1)[close])
    return np.concatenate(pairs)


def matches(asked: Looks, known: Looks, search: Search | None = None) -> np.ndarray:
    """Which photos look like which, under any of the eight turns.

    Each photo meets only its neighbours in 32 sorted orders of the hash, so the cost grows as n log n.

    Returns
    -------
    numpy.ndarray
        ``(n, 2)``: a place in ``asked`` and one in ``known``. A photo with very many copies is paired with some.

    References
    ----------
    Charikar, "Similarity estimation techniques from rounding algorithms", STOC 2002.
    """
    asking, knowing = (np.flatnonzero(looks.hashes.any(axis=1)) for looks in (asked, known))
    if not (len(asking) and len(knowing)):
        return np.empty((0, 2), np.int64)
    search = search or near_pairs
    near = _distinct(search(asked.hashes[asking], known.hashes[knowing]))
    turns, places = np.divmod(near[:, 0], len(asking))
    pairs = np.stack([asking[places], knowing[near[:, 1]]], axis=1)
    agree = np.ones(len(pairs), bool)
    sketched = np.asarray(asked.sketches.any(axis=(1, 2)))[pairs[:, 0]]
    for turn in np.unique(turns[sketched]).tolist():
        doubtful = np.flatnonzero(sketched & (turns == turn))
        for start in range(0, len(doubtful), _PAIRS_AT_ONCE):
            some = doubtful[start : start + _PAIRS_AT_ONCE]
            photos, repeats = np.unique(pairs[some, 0], return_inverse=True)
            sketches = perceptual.turned_sketches(asked.sketches[photos], turn)[repeats]
            agree[some] = perceptual.disagreements(sketches, known.sketches[pairs[some, 1]]) <= SKETCHES_AGREE
    return pairs[agree]


def near_pairs(
    asked: np.ndarray, hashes: np.ndarray, orders: Iterable[int] = range(ORDERS), turns: range = range(perceptual.TURNS)
) -> np.ndarray:
    """The close pairs that meet in some of the sorted orders, under some of the turns.

    Returns
    -------
    numpy.ndarray
        ``(n, 2)``: ``turn * len(asked)`` plus a place in ``asked``, and a place in ``hashes``.
    """
    queries = np.concatenate([perceptual.turned_hashes(asked, turn) for turn in turns])
    found = np.empty((0, 2), np.int64)
    for start in orders:
        keys = _sort_keys(hashes, start)
        order = np.argsort(keys, kind="stable")
        query_keys = _sort_keys(queries, start)
        query_order = np.argsort(query_keys)  # so that memory is read in sequence
        places = np.searchsorted(keys[order], query_keys[query_order])
        neighbours = np.pad(order, _REACH, mode="edge")
        first_words, query_words = hashes[neighbours, 0], queries[query_order, 0]
        pairs = [found]
        for offset in range(2 * _REACH):
            likely = np.flatnonzero(np.bitwise_count(first_words[offset:].take(places) ^ query_words) <= _FIRST_WORD)
            left, right = query_order[likely], neighbours[offset:][places[likely]]
            near = perceptual.hash_distances(queries.take(left, axis=0), hashes.take(right, axis=0)) <= LOOKALIKE
            pairs.append(np.stack([left[near], right[near]], axis=1))
        found = _distinct(np.concatenate(pairs))
    found[:, 0] += turns.start * len(asked)
    return found


def _sort_keys(hashes: np.ndarray, start: int) -> np.ndarray:
    """64 bits of each hash, from its byte ``start`` on and round to its beginning."""
    word, bits = start // 8, np.uint64(8 * (start % 8))
    following = hashes[:, (word + 1) % 4] >> np.uint64(1) >> (np.uint64(63) - bits)
    return hashes[:, word] << bits | following


def _distinct(pairs: np.ndarray) -> np.ndarray:
    codes = np.sort(pairs[:, 0] << 32 | pairs[:, 1])
    codes = codes[np.diff(codes, prepend=-1) != 0]
    return np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)


def components(count: int, *pairs: np.ndarray) -> np.ndarray:
    """For each of ``count`` items, the number of the set that the pairs join it to, in order of their first items.

    SciPy gives the same, but the workers would wait a fifth of a second for its import.
    """
    firsts = np.arange(count)
    ends = np.concatenate(pairs).astype(np.int64)
    while len(ends):
        np.minimum.at(firsts, ends.max(axis=1), ends.min(axis=1))
        while not np.array_equal(further := firsts[firsts], firsts):
            firsts = further
        ends = firsts[ends]
        ends = ends[ends[:, 0] != ends[:, 1]]
    return (np.cumsum(firsts == np.arange(count)) - 1)[firsts]


def fingerprints(surveys: np.ndarray, photos: np.ndarray | slice = slice(None)) -> dict[str, np.ndarray]:
    """What a model keeps of its training ``photos``, to know their copies later.

    Returns
    -------
    dict
        uint8 arrays with a row for each photo: ``photos``, ``(n, 2, 16)``, the hashes of its file and of its
        pixels; ``looks``, its perceptual hash; and ``sketches``.
    """
    digests = binascii.unhexlify(np.stack([surveys["file"][photos], surveys["pixels"][photos]], axis=1).tobytes())
    return {
        "photos": np.frombuffer(digests, np.uint8).reshape(-1, 2, 16),
        "looks": np.ascontiguousarray(surveys["look"][photos]).view(np.uint8),
        "sketches": np.ascontiguousarray(surveys["sketch"][photos]).view(np.uint8),
    }


def seen(known: Mapping[str, np.ndarray], surveys: np.ndarray) -> np.ndarray:
    """Which of the surveyed photos are copies of the fingerprinted ones.

    Parameters
    ----------
    known
        From `fingerprints`. With only ``photos``, as models of format 1 have, only exact copies are found.
    surveys
        A `SURVEY` record for each photo.

    Returns
    -------
    numpy.ndarray
        A boolean for each photo.
    """
    old, new = (np.ascontiguousarray(p["photos"]).view("S16")[..., 0] for p in (known, fingerprints(surveys)))
    has_look = surveys["look"].any(axis=1)
    copied = np.isin(new[:, 0], old[:, 0]) | (np.isin(new[:, 1], old[:, 1]) & has_look)
    if "looks" in known:
        hashes, sketches = (np.ascontiguousarray(known[name]).view("<u8") for name in ("looks", "sketches"))
        copied[matches(Looks(surveys["look"], surveys["sketch"]), Looks(hashes, sketches))[:, 0]] = True
    return copied
