"""Converts positions to and from the protocol's, which break lines and count columns otherwise."""

import re
from bisect import bisect_right

from lsprotocol import types
from pygls.workspace import PositionCodec

from archspec.diagnostics import Position, Source


class Positions:
    def __init__(self, source: Source, codec: PositionCodec) -> None:
        self.source, self.codec = source, codec
        breaks = re.finditer(r"\r\n|[\r\n]", source.text)
        self.line_starts = [0, *(match.end() for match in breaks)]

    def to_client(self, position: Position) -> types.Position:
        offset = self.source.offset(position)
        line = bisect_right(self.line_starts, offset) - 1
        before = self.source.text[self.line_starts[line] : offset]
        return types.Position(line, self._units(before))

    def range(self, start: Position, end: Position) -> types.Range:
        return types.Range(self.to_client(start), self.to_client(end))

    def from_client(self, position: types.Position) -> Position:
        text = self.source.text
        if position.line >= len(self.line_starts):
            return self.source.position(len(text))
        offset = self.line_starts[position.line]
        units = 0
        while units < position.character and text[offset : offset + 1] not in ("", "\r", "\n"):
            units += self._units(text[offset])
            offset += 1
        return self.source.position(offset)

    def _units(self, text: str) -> int:
        return len(text) if text.isascii() else int(self.codec.client_num_units(text))
