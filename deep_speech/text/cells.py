"""The cells of delimited text. A cell is quoted only if a quote both opens and closes it."""

import re
from collections.abc import Callable, Iterator

SEPARATORS = "\t,;|"
FORMULA_STARTS = ("=", "+", "-", "@")

_INSIDE = '(?:[^"]|"")*+'
_CLOSING = re.compile(f'{_INSIDE}"')
_QUOTED = {mark: re.compile(rf' *"({_INSIDE})" *(?=[{mark}]|\Z)') for mark in SEPARATORS}
# Whole cells, quoted or not, and then one whose quote the line does not close.
_LEFT_OPEN = {
    mark: re.compile(
        rf'(?: *"{_INSIDE}" *[{mark}]|(?!"{_INSIDE}\Z| *"{_INSIDE}" *\Z)[^{mark}]*[{mark}])*+("{_INSIDE})'
    )
    for mark in SEPARATORS
}


def split_cells(line: str, separator: str) -> list[str]:
    """Any quote that does not pair up is text."""
    if '"' not in line:
        return line.split(separator)
    cells = []
    position = 0
    while position <= len(line):
        if quoted := _QUOTED[separator].match(line, position):
            cells.append(quoted[1].replace('""', '"'))
            end = quoted.end()
        else:
            end = line.find(separator, position)
            end = len(line) if end < 0 else end
            cells.append(line[position:end])
        position = end + 1
    return cells


def quote_cell(cell: str) -> str:
    """A cell of a tab-separated table, in the form that `split_cells` and spreadsheets read back."""
    if cell.startswith(FORMULA_STARTS):
        cell = " " + cell  # a spreadsheet would run it as a formula, and our reader drops the space
    if "\t" in cell or "\n" in cell or cell.startswith('"'):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def continuation_lines(
    line: str, following: Callable[[], Iterator[str]], separator: str, least_cells: int
) -> int:
    """How many further lines a spreadsheet's quoted cell runs over. A stray quote never joins two rows.

    Every row holds a separator, so a cell without one cannot take in a row. A cell with one may run only over
    lines that have fewer than the `least_cells` of a row.
    """
    if not (opened := _LEFT_OPEN[separator].fullmatch(line)):
        return 0
    cell = opened[1]
    pieces, may_hold_row, holds_separator = [cell], False, separator in cell
    for count, piece in enumerate(following(), start=1):
        closed = _CLOSING.match(piece)
        pieces.append(piece)
        may_hold_row |= piece.count(separator) + 1 >= least_cells
        holds_separator |= separator in (closed[0] if closed else piece)
        if may_hold_row and holds_separator:
            break
        if closed:
            return count if _QUOTED[separator].match("\n".join(pieces)) else 0
    return 0
