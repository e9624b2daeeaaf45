"""Any rows, saved with any mix of a spreadsheet's and a typist's habits, read back as they were."""

import csv
import io
import json
import random

import pytest

from deep_speech.corpora.manifest import read_manifests
from deep_speech.text.headings import HEADINGS

WORDS = ["nan", "null", "007", "1,5", "grüße", "it’s", '"no"', '"', "a;b", "a|b", "=1+1", "#", "\\n", "{"]
COLUMNS = ["path", "transcript", "id", "duration", "speaker"]


def random_rows(rng):
    return [
        {
            "path": f"{rng.choice(['a', 'my clips/é', 'a,b'])}{number}.wav",
            "transcript": " ".join(rng.choices(WORDS, k=rng.randint(1, 4))),
            "id": f"{number:03}",
            "duration": rng.randint(1, 9999) / 100,
            "speaker": rng.choice(["ann", "007", "NA"]),
        }
        for number in range(rng.randint(1, 8))
    ]


def as_table(rows, headings, rng):
    separator, mark = rng.choice("\t,;"), rng.choice(".,")
    file = io.StringIO()
    writer = csv.writer(
        file, delimiter=separator, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), lineterminator="\n"
    )
    spare = [""] * rng.randint(0, 2)
    writer.writerows(rng.choice([[], [["My corpus"], []]]))
    writer.writerow([rng.choice([str, str.upper, " {} ".format])(name) for name in headings.values()] + spare)
    for row in rows:
        cells = row | {"duration": str(row["duration"]).replace(".", mark)}
        writer.writerow([cells[column] for column in headings] + spare)
        writer.writerows(rng.choice([[], [], [[]], [[""] * len(headings)]]))
    return file.getvalue()


def as_json_lines(rows, headings, rng):
    records = ({name: row[column] for column, name in headings.items()} for row in rows)
    return "".join(json.dumps(record, ensure_ascii=rng.random() < 0.5) + "\n" for record in records)


@pytest.mark.parametrize("save", [as_table, as_json_lines])
def test_every_mix_of_forms_gives_the_rows(tmp_path, save):
    for seed in range(150):
        rng = random.Random(seed)
        rows = random_rows(rng)
        headings = {column: rng.choice(HEADINGS[column]) for column in rng.sample(COLUMNS, len(COLUMNS))}
        text = rng.choice([str, str.rstrip])(save(rows, headings, rng))
        text = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        (tmp_path / "m").write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        expected = [row | {"path": str(tmp_path / row["path"])} for row in rows]
        assert read_manifests([tmp_path / "m"])[COLUMNS].to_dict("records") == expected, seed
