"""Reading a YAML file within stated limits, and finding the line on which a value stands.

The values are built from the parser's events. No loader would do: they stop neither deep nesting
nor a flood of aliases in time, and forget the lines.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from stratascan.core.errors import InputError
from stratascan.core.text import decode

MAX_BYTES = 2**21
MAX_DEPTH = 32
MAX_VALUES = 250_000  # This and the next are counted with every alias expanded.
MAX_CHARACTERS = MAX_BYTES

# What unquoted text means: 1e6 is a whole number, 010 is ten, and no, 1:30 and dates are text.
_SCALARS: dict[str, Callable[[str], Any]] = {
    r"~|null|": lambda _: None,
    r"true|false": lambda text: text == "true",
    r"[-+]?\d(_?\d){0,40}(e\+?\d\d?)?": lambda text: int(Decimal(text)),
    r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?": float,
    r"[-+]?\.inf": lambda text: float(text.replace(".", "")),
}


@dataclass(slots=True)
class _Node:
    """A value, with its line and what it amounts to once its aliases are expanded."""

    line: int
    value: Any = None
    children: dict[str, _Node] = field(default_factory=dict)  # By folded key, or by position.
    values: int = 1
    characters: int = 0
    height: int = 0


class Document:
    """A parsed file, whose errors name the file, the line and the place."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            saved = file.read(MAX_BYTES + 1)
        if len(saved) > MAX_BYTES:
            raise InputError(f"{path}: a protocol may hold at most {MAX_BYTES // 2**20} MiB.")
        source = decode(saved).replace("\N{NO-BREAK SPACE}", " ")  # As copied from a web page.
        self._events = yaml.parse(source, yaml.CBaseLoader)
        self._anchors: dict[str | None, _Node | None] = {}  # None while the value is being read.
        try:
            roots = [self._node(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent)]
        except yaml.MarkedYAMLError as error:
            mark: Any = error.problem_mark
            found = source[mark.index : mark.index + 1]
            problem = " ".join(filter(None, [error.problem, error.context]))
            problem = "indent with spaces, not tabs" if found == "\t" else problem
            message = f"not valid YAML at {found or 'its end'!r}: {problem}."
            raise self._error(mark.line + 1, message) from None
        except yaml.reader.ReaderError:
            raise InputError(f"{path} is not a text file. A protocol is YAML.") from None
        self._root = roots[0] if roots else _Node(line=1)
        self.content = self._root.value

    def error(self, place: Sequence[str | int], message: str) -> InputError:
        """An error about the value at ``place``, a path of keys and list positions."""
        node, where = self._root, ""
        for step in place:
            if child := node.children.get(str(step).strip().casefold()):
                node = child
                where += f"[{step}]" if isinstance(step, int) else f".{step}"
        return self._error(node.line, f"{where[1:]}: {message}" if where else message)

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Give the block's error its place in the file."""
        try:
            yield
        except (ValueError, OSError, MemoryError) as error:
            raise self.error(place, str(error)) from None

    def _error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def _node(self, event: Any, depth: int) -> _Node:
        """The value that starts with ``event``, inside ``depth`` lists and mappings."""
        node = _Node(event.start_mark.line + 1)
        if not depth and self._anchors:
            raise self._error(node.line, "a second document starts here. Remove the --- above.")
        if isinstance(event, yaml.AliasEvent):
            if anchored := self._anchors.get(event.anchor):
                return anchored
            fault = "contains itself" if event.anchor in self._anchors else "has no anchor above"
            raise self._error(node.line, f"*{event.anchor} {fault}. Text like this needs quotes.")
        if event.tag:
            raise self._error(node.line, "text that starts with ! needs quotes.")
        self._anchors[event.anchor] = None
        if isinstance(event, yaml.ScalarEvent):
            node.value = event.value if event.style else _unquoted(event.value)
            node.characters = len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            node.children = {str(i): item for i, item in enumerate(self._items(node, depth))}
            node.value = [item.value for item in node.children.values()]
        else:
            self._fill_mapping(node, list(self._items(node, depth)))
        self._anchors[event.anchor] = node
        return node

    def _items(self, parent: _Node, depth: int) -> Iterator[_Node]:
        """The members of a list, or the keys and values of a mapping in turn."""
        parent.height, line = 1, parent.line
        while depth + parent.height <= MAX_DEPTH:
            event: Any = next(self._events)
            if isinstance(event, yaml.CollectionEndEvent):
                return
            item, line = self._node(event, depth + 1), event.start_mark.line + 1
            parent.values += item.values
            parent.characters += item.characters
            parent.height = max(parent.height, item.height + 1)
            if parent.values > MAX_VALUES:
                raise self._error(line, f"more than {MAX_VALUES:,} values, with aliases expanded.")
            if parent.characters > MAX_CHARACTERS:
                limit = f"{MAX_CHARACTERS // 2**20} MiB"
                raise self._error(line, f"more than {limit} of text, with aliases expanded.")
            yield item
        raise self._error(line, f"nested more than {MAX_DEPTH} levels deep.")

    def _fill_mapping(self, node: _Node, items: list[_Node]) -> None:
        own: dict[Any, _Node] = {}
        for key, item in zip(items[::2], items[1::2], strict=True):
            if key.height:
                raise self._error(key.line, "text that starts with { or [ needs quotes.")
            if key.value in own:
                raise self._error(key.line, f"{key.value!r} is given twice.")
            own[key.value] = item
        node.value = {}
        if merge := own.pop("<<", None):
            sources = merge.children.values() if isinstance(merge.value, list) else [merge]
            for source in reversed(list(sources)):  # The first has the last word.
                if not isinstance(source.value, dict):
                    raise self._error(merge.line, "<< takes `key: value` pairs, or their alias.")
                node.value |= source.value
                node.children |= source.children
        node.value |= {key: item.value for key, item in own.items()}
        node.children |= {str(key).casefold(): item for key, item in own.items()}


def _unquoted(text: str) -> Any:
    for pattern, convert in _SCALARS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII):
            return convert(text.lower())
    return text
