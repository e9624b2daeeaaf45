"""An ARPA file scored by the textbook's recursion, to compare with."""

import math

# Upper case and without <unk>, as published files may be.
ARPA = """\\data\\
ngram 1=6
ngram 2=5
ngram 3=2

\\1-grams:
-99\t<s>\t-0.3
-0.9\t</s>
-0.5\tA\t-0.2
-1.1\tAB\t-0.4
-0.8\tB\t-0.1
-1.7\tBAA

\\2-grams:
-0.2\t<s> AB\t-0.15
-0.6\tA B\t-0.25
-0.3\tAB A
-0.1\tB </s>
-0.7\tB BAA

\\3-grams:
-0.05\t<s> AB A
-0.02\tA B BAA

\\end\\
"""


def pruned_arpa(rng, order, words):
    """Each n-gram is drawn by itself, so many lack their beginning or their end. Some lack a back-off."""
    sections = [[(word,) for word in ["<s>", "</s>", *words]]]
    for size in range(2, order + 1):
        places = [["<s>", *words], *[words] * (size - 2), [*words, "</s>"]]
        drawn = [tuple(map(rng.choice, places)) for _ in range(2 * 3 ** (size - 1))]
        sections.append(list(dict.fromkeys(drawn)))
    lines = ["\\data\\", *(f"ngram {size}={len(each)}" for size, each in enumerate(sections, start=1))]
    for size, ngrams in enumerate(sections, start=1):
        lines += ["", f"\\{size}-grams:"]
        for ngram in ngrams:
            is_odd = size > 1 and rng.random() < 0.2
            probability = rng.choice(["-99", "-inf", "0", "-1e-05"]) if is_odd else f"{rng.uniform(-5, 0):f}"
            backoff = rng.choice(["", "\t0", "\t-99", *[f"\t{rng.uniform(-2, 1):f}"] * 4]) * (size < order)
            lines.append(f"{probability}\t{' '.join(ngram)}{backoff}")
    return "\n".join([*lines, "", "\\end\\", ""])


class Backoff:
    def __init__(self, text):
        rows = [line.split("\t") for line in text.lower().splitlines() if "\t" in line]
        self.probabilities = {tuple(row[1].split()): float(row[0]) * math.log(10) for row in rows}
        self.backoffs = {tuple(row[1].split()): float(row[2]) * math.log(10) for row in rows if row[2:]}
        self.words = [ngram[0] for ngram in self.probabilities if len(ngram) == 1 and ngram != ("<s>",)]

    def score(self, history, word, unknown=None):
        if (*history, word) in self.probabilities:
            return self.probabilities[*history, word]
        return self.backoffs.get(history, 0) + self.score(history[1:], word, unknown) if history else unknown


def words_score(text, search, once=False):
    """What docs/search.md says that ARPA, the bonus and one-word hotwords add to a whole text."""
    words, lm = text.lower().replace(",", " ").split(), Backoff(ARPA)
    total = search.word_bonus * len(words)
    for place, word in enumerate([*words, "</s>"]):
        is_hot = word in search.hotwords and not (once and word in words[:place])
        unknown = -1.7 * math.log(10) - search.unknown_penalty * len(word) * (not is_hot)
        total += search.lm_weight * lm.score(("<s>", *words[:place]), word, unknown)
        total += search.hotword_weight * len(word) * is_hot
    return total
