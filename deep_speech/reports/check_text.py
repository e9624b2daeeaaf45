"""A check of manifests, as the terminal shows it. Long lists are cut here, and whole in the JSON."""

from collections.abc import Iterator, Mapping, Sequence

from deep_speech.core.errors import first_few
from deep_speech.corpora.audit import describe_problems
from deep_speech.corpora.overlaps import OVERLAPS
from deep_speech.corpora.survey import DOUBTS, Survey
from deep_speech.reports.checking import Check

MAX_LISTED = 8
MAX_ALPHABET = 120
MAX_TEXT = 200


def format_check(check: Check) -> str:
    blocks = [list(_survey_lines(each, check.normalizer)) for each in check.surveys]
    for first, second, shared in check.overlaps:
        lines = [f"  {OVERLAPS[kind]}: {_rows(rows)}" for kind, rows in shared.items()]
        blocks.append([f"What {second} shares with {first}", *(lines or ["  nothing"])])
    if check.scores:
        blocks.append([f"The model has {check.scores.headline()}", *_suspect_lines(check)])
    return "\n\n".join("\n".join(map(_printable, "\n".join(block).split("\n"))) for block in blocks) + "\n"


def _survey_lines(survey: Survey, normalizer: str) -> Iterator[str]:
    figures = survey.summary()
    yield str(survey.path)
    yield _field("utterances", f"{figures['utterances']:,}, of which {figures['usable']:,} usable")
    if figures["usable"]:
        yield _field("hours", f"{figures['hours']:,.2f}")
        yield _field("seconds", ", ".join(f"{name} {at:.2f}" for name, at in figures["durations"].items()))
        yield _field("sample rates", _tallied(figures["sample_rates"], " Hz"))
        if figures["channels"]:
            yield _field("channels", _tallied(figures["channels"], ""))
        yield _field("speakers", f"{figures['speakers']:,}" if figures["speakers"] else "not named")
        yield _field("words", f"{figures['words']:,}, of which {figures['distinct_words']:,} distinct")
    alphabet = _cut("".join(survey.alphabet), MAX_ALPHABET)
    yield _field("alphabet", f"{len(survey.alphabet):,} after the {normalizer} normaliser: [{alphabet}]")
    if outside := survey.outside_vocabulary:
        rarest = sorted(outside, key=survey.alphabet.__getitem__)
        listed = [f"{each} (U+{ord(each):04X}, row {outside[each]})" for each in rarest]
        yield _field("not built in", _some(listed))
    for kind, rows in survey.doubts.items():
        yield _field("doubtful", f"{DOUBTS[kind]}: {_rows(rows)}")
    if survey.problems:
        yield _field("unusable", f"{len(survey.problems):,}")
        yield describe_problems(survey.problems)


def _suspect_lines(check: Check) -> Iterator[str]:
    yield "The transcripts most likely to be wrong:" if check.suspects else "It agrees with every transcript."
    for rank, suspect in enumerate(check.suspects, start=1):
        where = f"{suspect.manifest}, row {suspect.row} ({_cut(suspect.id, MAX_TEXT)})"
        yield f"{rank:>3}. {where}: disagreement {suspect.disagreement:.2f}"
        yield f"       written: {_cut(suspect.transcript, MAX_TEXT)}"
        yield f"       heard:   {_cut(suspect.heard, MAX_TEXT)}"
        if suspect.fits:
            yield f"       That is like the transcript of {suspect.fits}."


def _field(name: str, value: str) -> str:
    return f"  {name:<13} {value}"


def _tallied(counts: Mapping[int, int], unit: str) -> str:
    return _some([f"{value}{unit} ({count:,})" for value, count in counts.items()])


def _rows(rows: Sequence[int]) -> str:
    return f"row {rows[0]}" if len(rows) == 1 else f"{len(rows):,} rows ({_some(list(map(str, rows)))})"


def _some(items: Sequence[str]) -> str:
    return first_few(items, MAX_LISTED)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def _printable(line: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
