"""Word alignment at unit costs, with a fixed rule for ties.

D[i][j] is the edit distance between the first i reference words and the first j hypothesis words.
Walking back from the last cell, a tie goes to the insertion, then the deletion, then the diagonal.
rapidfuzz finds the same distance but splits it differently, so the table is computed here.

Neighbouring cells differ by at most 1, so a whole row fits in two integers used as bit sets, and
the next row takes a dozen integer operations (Myers's bit-vector algorithm).
"""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

CORRECT, SUBSTITUTION, INSERTION, DELETION = "=", "S", "I", "D"

# Only each block's first row is kept on the way down. The others are computed again on the way back.
_BLOCK_ROWS = 512
_FEW_WORDS = 64  # weighted distances go cell by cell

# Bit j - 1 of each set says that D[i][j] is: one more than the cell on its left; one less than
# that cell; one more than the cell above.
_Row = tuple[int, int, int]


def align_words(reference: Sequence[str], hypothesis: Sequence[str]) -> str:
    """One letter of `=SID` for each step of a cheapest way from the reference to the hypothesis."""
    if reference == hypothesis:
        return CORRECT * len(reference)
    if steps := _without_gaps(reference, hypothesis):
        return steps
    shared = Prefix.similarity(reference, hypothesis)  # a shared beginning changes no tie
    reference, hypothesis = reference[shared:], hypothesis[shared:]
    # A shared end can. But D never falls along a diagonal, so without a tie at its first word it has none.
    if (spare := Postfix.similarity(reference, hypothesis) - 1) > 0:
        steps = _walk_table(reference[:-spare], hypothesis[:-spare])
        if steps.endswith(CORRECT):
            return CORRECT * shared + steps + CORRECT * spare
    return CORRECT * shared + _walk_table(reference, hypothesis)


def _without_gaps(reference: Sequence[str], hypothesis: Sequence[str]) -> str | None:
    """Word against word, if every way with an insertion costs more. Most short utterances are so."""
    if not len(reference) == len(hypothesis) <= _FEW_WORDS:
        return None
    pairs = zip(reference, hypothesis, strict=True)
    steps = "".join([CORRECT if said == heard else SUBSTITUTION for said, heard in pairs])
    # At these weights, a way that only ties is the cheaper for its gaps.
    cheapest = Levenshtein.distance(reference, hypothesis, weights=(_FEW_WORDS, _FEW_WORDS, _FEW_WORDS + 1))
    return steps if cheapest == (_FEW_WORDS + 1) * steps.count(SUBSTITUTION) else None


def _walk_table(reference: Sequence[str], hypothesis: Sequence[str]) -> str:
    columns_of: dict[str, int] = {}
    for column, word in enumerate(hypothesis):
        columns_of[word] = columns_of.get(word, 0) | 1 << column
    matches = [columns_of.get(word, 0) for word in reference]
    all_columns = (1 << len(hypothesis)) - 1

    block_starts = [(all_columns, 0, 0)]
    for end in range(_BLOCK_ROWS, len(reference), _BLOCK_ROWS):
        block_starts.append(_next_rows(block_starts[-1], matches[end - _BLOCK_ROWS : end], all_columns)[-1])

    steps = []
    column = len(hypothesis)
    while block_starts:
        start = (len(block_starts) - 1) * _BLOCK_ROWS
        block = matches[start : start + _BLOCK_ROWS]
        rows = _next_rows(block_starts.pop(), block, all_columns)
        for (insertions, _, deletions), match in zip(reversed(rows), reversed(block), strict=True):
            while column and insertions >> (column - 1) & 1:
                steps.append(INSERTION)
                column -= 1
            if not column or deletions >> (column - 1) & 1:
                steps.append(DELETION)
            else:
                column -= 1
                steps.append(CORRECT if match >> column & 1 else SUBSTITUTION)
    return INSERTION * column + "".join(reversed(steps))


def _next_rows(row: _Row, matches: Sequence[int], all_columns: int) -> list[_Row]:
    """The rows below `row`, given the columns at which each one's reference word occurs."""
    over_left, under_left, _ = row
    rows = []
    for match in matches:
        same_as_diagonal = (((match & over_left) + over_left) ^ over_left) | match | under_left
        over_above = under_left | ~(same_as_diagonal | over_left)
        left_over_above = over_above << 1 | 1  # column 0 grows by one in every row
        left_under_above = (over_left & same_as_diagonal) << 1
        over_left = (left_under_above | ~(same_as_diagonal | left_over_above)) & all_columns
        under_left = left_over_above & same_as_diagonal & all_columns
        rows.append((over_left, under_left, over_above))
    return rows
