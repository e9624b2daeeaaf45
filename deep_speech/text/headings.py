"""What the columns of users' tables are called, and which of them each kind of table needs."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

# The headings that each column goes by. Where a table has several, the earliest wins.
HEADINGS = {
    "path": (
        *("wav_filename", "audio_filepath", "wav", "audio_path", "wav_path", "path", "file_path"),
        *("filepath", "file_name", "filename", "audio_file", "audio", "file"),
    ),
    "transcript": ("transcript", "wrd", "text", "sentence", "transcription", "normalized_text"),
    "id": ("id", "utt_id", "utterance_id"),
    "duration": ("duration",),
    "start": ("start", "offset", "start_time", "begin_time"),
    "end": ("end", "end_time"),
    "speaker": ("speaker", "speaker_id", "spk_id", "client_id"),
}
# Editors of Arabic and Hebrew put these unseen marks round Latin text.
DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
TIMES = ("duration", "start", "end")


@dataclass(frozen=True)
class Schema:
    headings: Mapping[str, tuple[str, ...]]
    key: str | None  # the column that names a row, and so is never empty

    @property
    def required(self) -> tuple[str, ...]:
        return (self.key, "transcript") if self.key else ("transcript",)

    def with_headings(self, **headings: tuple[str, ...]) -> Schema:
        return Schema({**self.headings, **headings}, self.key)

    def used(self, names: Collection[str]) -> dict[str, str]:
        """The heading of each column that is among these."""
        found = {column: [name for name in known if name in names] for column, known in self.headings.items()}
        return {column: present[0] for column, present in found.items() if present}

    def fits(self, names: Collection[str]) -> bool:
        return self.used(names).keys() >= set(self.required)


MANIFEST = Schema(HEADINGS, key="path")
TEXTS_BY_ID = Schema({column: HEADINGS[column] for column in ("id", "transcript", "speaker")}, key="id")
TEXTS = Schema({"transcript": HEADINGS["transcript"]}, key=None)


def heading(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().strip(DIRECTION_MARKS).lower())
