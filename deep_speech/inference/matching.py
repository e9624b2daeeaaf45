"""Which words of a text go with which words that a model heard, when either may hold more than the other."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from deep_speech.text.words import columns

SEED_LETTERS = 10  # so many letters in a row seldom agree by chance
WIDE_SEED_LETTERS = 4  # of ideographs
MOST_REPEATS = 32  # of a seed that is everywhere, only the nearest places are tried
LARGEST_GAP = 10**8  # letters times letters; between seeds so far apart, nothing agrees
# A run of words scores its right letters less its wrong ones.
MISMATCH_SCORE = 5  # a run that loses more than this is no slip of the model's
ISLAND_SCORE = 12  # a run beside a mismatch that gains less than this may be chance


class Block(NamedTuple):
    """Words of the text, and the words heard in their place. Either range may be empty."""

    written: range
    heard: range
    errors: int  # in letters
    agrees: bool = True


def match(written: Sequence[str], heard: Sequence[str]) -> list[Block]:
    """Blocks that cover both lists in order: the smallest that agree, and one for each mismatch.

    The words are given as `text.words.letters`, and may be empty.
    """
    text, sound = "".join(written), "".join(heard)
    text_edges, sound_edges = ([0, *accumulate(map(len, words))] for words in (written, heard))
    # A word without letters goes with the word before it.
    text_words, sound_words = ({edge: word for word, edge in enumerate(e)} for e in (text_edges, sound_edges))
    inner = {
        (text_words[left], sound_words[right])
        for left, right in _agreeing_places(text, sound, _seeds(text, text_edges, sound))
        if left in text_words and right in sound_words and (left or right)
    }
    blocks, scores = [], []
    for (i, j), (next_i, next_j) in pairwise(sorted({(0, 0), *inner, (len(written), len(heard))})):
        ours, theirs = text[text_edges[i] : text_edges[next_i]], sound[sound_edges[j] : sound_edges[next_j]]
        size = max(len(ours), len(theirs))
        errors = size if len(ours) * len(theirs) > LARGEST_GAP else Levenshtein.distance(ours, theirs)
        blocks.append(Block(range(i, next_i), range(j, next_j), errors))
        scores.append((size - 2 * errors) * _letter_weight(ours or theirs))
    return list(_merged(blocks, _without_islands(_agreement(scores), scores)))


def one_block(run: Sequence[Block]) -> Block:
    """Neighbours, joined."""
    written = range(run[0].written.start, run[-1].written.stop)
    heard = range(run[0].heard.start, run[-1].heard.stop)
    return Block(written, heard, sum(block.errors for block in run))


def _letter_weight(text: str) -> int:
    return 2 if columns(text[:1]) == 2 else 1


def _seeds(text: str, word_starts: list[int], sound: str) -> list[tuple[int, int]]:
    """The longest chain, rising on both sides, of places where the two go on alike for a while."""
    is_wide = columns(sample := text[:: len(text) // 1000 + 1]) > 1.5 * len(sample)
    size = WIDE_SEED_LETTERS if is_wide else SEED_LETTERS
    places = defaultdict(list)
    for start in sorted(set(word_starts)):
        if start + size <= len(text):
            places[text[start : start + size]].append(start)
    tails: list[int] = []  # the lowest place in the text at which a chain of each length ends
    chains: list[tuple] = []
    for position in range(len(sound) - size + 1):
        if not (found := places.get(sound[position : position + size])):
            continue
        nearest = bisect_left(found, position * len(text) // len(sound))
        first = max(min(nearest - MOST_REPEATS // 2, len(found) - MOST_REPEATS), 0)
        for place in reversed(found[first : first + MOST_REPEATS]):
            length = bisect_left(tails, place)
            if length == len(tails) or place < tails[length]:
                tails[length : length + 1] = [place]
                chains[length : length + 1] = [(place, position, chains[length - 1] if length else None)]
    seeds, link = [], chains[-1] if chains else None
    while link:
        seeds.append(link[:2])
        link = link[2]
    return _without_strays(seeds[::-1])


def _without_strays(seeds: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drops a seed that lies far off both its neighbours: a phrase that also occurs in a mismatch."""
    shifts = [float("inf"), *(place - position for place, position in seeds), float("inf")]
    return [
        seed
        for seed, before, shift, after in zip(seeds, shifts, shifts[1:], shifts[2:], strict=False)
        if min(abs(shift - before), abs(shift - after)) <= SEED_LETTERS or len(seeds) == 1
    ]


def _agreeing_places(text: str, sound: str, seeds: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Places between letters, in each string, that touch a pair of equal letters."""
    for (left, right), (next_left, next_right) in pairwise([(0, 0), *seeds, (len(text), len(sound))]):
        ours, theirs = text[left:next_left], sound[right:next_right]
        for i, j, size in _equal_runs(ours, theirs):
            yield from ((left + i + step, right + j + step) for step in range(size + 1))


def _equal_runs(ours: str, theirs: str) -> list[tuple[int, int, int]]:
    """Edit distance scatters the edges of a long gap all over it, so they are first followed inwards."""
    if abs(len(ours) - len(theirs)) <= SEED_LETTERS and len(ours) * len(theirs) <= LARGEST_GAP:
        return [
            (run.a, run.b, run.size)
            for run in Levenshtein.editops(ours, theirs).as_matching_blocks()
            if run.size
        ]
    head = _agreeing_start(ours, theirs)
    i, j, size = head[-1] if head else (0, 0, 0)
    tail = _agreeing_start(ours[i + size :][::-1], theirs[j + size :][::-1])
    return head + [(len(ours) - i - size, len(theirs) - j - size, size) for i, j, size in reversed(tail)]


def _agreeing_start(ours: str, theirs: str) -> list[tuple[int, int, int]]:
    """The equal runs of the opening that scores best."""
    reach = min(len(ours), len(theirs), int(LARGEST_GAP**0.5))
    runs, score, best, kept = [], 0, 0, 0
    for step in Levenshtein.opcodes(ours[:reach], theirs[:reach]):
        size = max(step.src_end - step.src_start, step.dest_end - step.dest_start)
        score += size if step.tag == "equal" else -size
        if step.tag == "equal":
            runs.append((step.src_start, step.dest_start, size))
            if score > best:
                best, kept = score, len(runs)
    return runs[:kept]


def _agreement(scores: list[int]) -> list[bool]:
    """The labelling that keeps the most score, where each run that is given up costs `MISMATCH_SCORE`."""
    kept, dropped, choices = 0.0, -float("inf"), []
    for score in scores:
        choices.append((kept - MISMATCH_SCORE > dropped, kept >= dropped))  # whether each comes from `kept`
        kept, dropped = max(kept, dropped) + score, max(kept - MISMATCH_SCORE, dropped)
    labels, agrees = [], kept >= dropped
    for choice in reversed(choices):
        labels.append(agrees)
        agrees = choice[agrees]
    return labels[::-1]


def _without_islands(labels: list[bool], scores: list[int]) -> list[bool]:
    runs = [
        (agrees, [s for _, s in run])
        for agrees, run in groupby(zip(labels, scores, strict=True), lambda p: p[0])
    ]
    least = ISLAND_SCORE if len(runs) > 1 else 0
    return [agrees and sum(run) >= least for agrees, run in runs for _ in run]


def _merged(blocks: list[Block], labels: list[bool]) -> Iterator[Block]:
    for agrees, pairs in groupby(zip(labels, blocks, strict=True), lambda pair: pair[0]):
        run = [block for _, block in pairs]
        if agrees:
            yield from run
        else:
            yield one_block(run)._replace(agrees=False)
