"""The stored results of speed.py as a Markdown table and an SVG chart."""

import math
import sys
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from deep_speech.core.files import write_text

BEGIN, END = "<!-- speed.py writes from here -->", "<!-- speed.py writes up to here -->"
CHART = "speed.svg"
LABEL_WIDTH, BAR_WIDTH, NOTE_WIDTH, LINE_HEIGHT = 430, 300, 200, 24
FASTER, SLOWER = "#2a7ab0", "#c0572b"

Result = dict[str, Any]  # of one row


def table(rows: Sequence[Result]) -> str:
    lines = ["| Work | System | Time | Against ours | Peak GB | Notes |", "|---" * 6 + "|"]
    for row in rows:
        ours = next(iter(row["systems"].values()))
        for name, system in row["systems"].items():
            work, ratio = (row["work"], "") if system is ours else ("", f"{_ratio(system, ours):.3g}×")
            figures = f"{system['seconds']:.3g} s | {ratio} | {system['peak_gigabytes']:.2f}"
            lines.append(f"| {work} | {name} | {figures} | {_notes(system)} |")
    return "\n".join(lines)


def chart(rows: Sequence[Result]) -> str:
    """For each row with a peer, a bar from 1 to the fastest peer's time over ours, on a logarithmic axis."""
    bars = []
    for row in rows:
        ours, *_ = row["systems"].values()
        if peers := [(_ratio(each, ours), name) for name, each in row["systems"].items() if each["is_peer"]]:
            bars.append((row["work"].replace("`", ""), *min(peers)))
    octaves = [0, 1, *(math.log2(ratio) for _, ratio, _ in bars)]
    low, high = math.floor(min(octaves)), math.ceil(max(octaves))
    width, height = LABEL_WIDTH + BAR_WIDTH + NOTE_WIDTH, LINE_HEIGHT * (len(bars) + 3)

    def place(octave: float) -> float:
        return round(LABEL_WIDTH + BAR_WIDTH * (octave - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(LABEL_WIDTH, 0, "Times as fast as the fastest peer", 'font-weight="bold"'),
    ]
    for octave in range(low, high + 1):
        line = f"M{place(octave)} {LINE_HEIGHT}v{LINE_HEIGHT * len(bars) + 8}"
        parts.append(f'<path d="{line}" stroke="{"#ddd" if octave else "#333"}"/>')
        parts.append(_text(place(octave), len(bars) + 1.5, f"{2**octave:g}×", 'text-anchor="middle"'))
    for line, (work, ratio, peer) in enumerate(bars, start=1):
        left, right = sorted((place(0), place(math.log2(ratio))))
        parts += [
            _text(LABEL_WIDTH - 10, line, work, 'text-anchor="end"'),
            f'<rect x="{left}" y="{LINE_HEIGHT * line + 5}" width="{right - left:.1f}" height="14" '
            f'fill="{FASTER if ratio >= 1 else SLOWER}"/>',
            _text(right + 6, line, f"{ratio:.3g}× {peer}"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def write_docs(rows: Sequence[Result], page: Path) -> None:
    """Writes the chart beside the page, and replaces what lies between the page's markers."""
    write_text(page.with_name(CHART), chart(rows))
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, has_end, after = rest.partition(END)
    if not has_end:
        print(f"{page} is left as it is. Give it the lines {BEGIN} and {END}.", file=sys.stderr)
        return
    picture = f"![Speed against the fastest peer]({CHART})"
    write_text(page, before + "\n\n".join([BEGIN, picture, table(rows), _setting(rows), END]) + after)


def _setting(rows: Sequence[Result]) -> str:
    machines = {
        f"{row['cores']} core{'s' * (row['cores'] > 1)} of an {row['processor']}, "
        f"{'with' if row['bfloat16'] else 'without'} bfloat16 instructions"
        for row in rows
    }
    systems = [system for row in rows for system in row["systems"].values()]
    ours, peers = (
        {" ".join(pair) for each in systems if each["is_peer"] == side for pair in each["versions"].items()}
        for side in (False, True)
    )
    listed = [", ".join(sorted(packages, key=str.lower)) for packages in (ours, peers - ours)]
    software = ". The peers had ".join(filter(None, listed))
    return f"Measured on {' and on '.join(sorted(machines))}, with {software}."


def _ratio(system: Result, ours: Result) -> float:
    return system["seconds"] / ours["seconds"]


def _notes(system: Result) -> str:
    if system["reached"]:
        runs = zip(system["each_seconds"], system["reached"], strict=True)
        return "by seed: " + ", ".join(
            f"{seconds:.0f} s{'' if met else ' (gave up)'}" for seconds, met in runs
        )
    notes = (
        [f"{system['audio_seconds'] / system['seconds']:,.1f}× real time"]
        if "audio_seconds" in system
        else []
    )
    forms = {
        "wer": "WER {:.2%}",
        "first_step_seconds": "first step {:.1f} s",
        "first_search_seconds": "first search {:.1f} s",
    }
    return ", ".join(notes + [form.format(system[key]) for key, form in forms.items() if key in system])


def _text(x: float, line: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{LINE_HEIGHT * line + 16}" {attributes}>{escape(text)}</text>'
