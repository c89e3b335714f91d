"""Reading a YAML file within stated limits, and finding the line on which a value stands."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

import yaml

from stratascan.core.errors import InputError
from stratascan.core.text import decode

MAX_BYTES = 2**21
MAX_DEPTH = 32
MAX_VALUES = 250_000  # Counted with every alias expanded.

Place = Sequence[str | int]


class _Loader(yaml.CSafeLoader):
    """YAML 1.2 scalars: ``1e6`` is a number, ``010`` is ten, ``no`` and ``1:30`` are text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"[-+]?\d(_?\d){0,40}(e\+?\d\d?)?",
    "float": r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?\.inf",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z", re.I | re.A), None
    )
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(Decimal(node.value)))


class Document:
    """A parsed file, whose errors name the file, the line and the place."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            saved = file.read(MAX_BYTES + 1)
        if len(saved) > MAX_BYTES:
            raise InputError(f"{path}: a protocol may hold at most {MAX_BYTES // 2**20} MiB.")
        source = decode(saved).replace("\N{NO-BREAK SPACE}", " ")  # As copied from a web page.
        try:
            self._check_events(source)
            loader = _Loader(source)
            self._root = loader.get_single_node()
            self._check_keys(self._root)
            self.content = self._root and loader.construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            mark: Any = error.problem_mark
            found = source[mark.index : mark.index + 1]
            problem = " ".join(filter(None, [error.problem, error.context]))
            problem = "indent with spaces, not tabs" if found == "\t" else problem
            raise self._error(
                mark, f"not valid YAML at {found or 'its end'!r}: {problem}."
            ) from None
        except yaml.reader.ReaderError:
            raise InputError(f"{path} is not a text file. A protocol is YAML.") from None

    def error(self, place: Place, message: str) -> InputError:
        """An error about the value at ``place``, a path of keys and list positions."""
        node, where = self._root, ""
        for step in place:
            if child := _children(node).get(str(step).strip().casefold()):
                node = child
                where += f"[{step}]" if isinstance(step, int) else f".{step}"
        return self._error(
            node and node.start_mark, f"{where[1:]}: {message}" if where else message
        )

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Give the block's error its place in the file."""
        try:
            yield
        except (ValueError, OSError, MemoryError) as error:
            raise self.error(place, str(error)) from None

    def _error(self, mark: Any, message: str) -> InputError:
        return InputError(f"{self.path}, line {mark.line + 1 if mark else 1}: {message}")

    def _check_events(self, source: str) -> None:
        """Measure depth and size with aliases expanded, before anything recursive is built."""
        count = 0
        anchored: dict[str | None, tuple[int, int]] = {}  # Size and height of each anchor's value.
        unclosed: list[list[Any]] = []  # Anchor, count at the start and greatest depth inside.
        for event in yaml.parse(source, _Loader):
            size, height = 1, 0
            if getattr(event, "tag", None):
                raise self._error(event.start_mark, "text that starts with ! needs quotes.")
            if isinstance(event, yaml.CollectionStartEvent):
                unclosed.append([event.anchor, count, 0])
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start, deepest = unclosed.pop()
                size, height = 0, deepest - len(unclosed)
                anchored[anchor] = count - start, height
            elif isinstance(event, yaml.AliasEvent):
                if any(event.anchor == anchor for anchor, *_ in unclosed):
                    raise self._error(event.start_mark, f"*{event.anchor} contains itself.")
                size, height = anchored.get(event.anchor, (1, 0))
            count, depth = count + size, len(unclosed) + height
            if unclosed:
                unclosed[-1][2] = max(unclosed[-1][2], depth)
            if depth > MAX_DEPTH:
                raise self._error(event.start_mark, f"nested more than {MAX_DEPTH} levels deep.")
            if count > MAX_VALUES:
                raise self._error(
                    event.start_mark, f"more than {MAX_VALUES:,} values, with aliases expanded."
                )

    def _check_keys(self, node: Any) -> None:
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise self._error(key.start_mark, f"{key.value!r} is given twice.")
                seen.add(str(key.value))
                self._check_keys(value)
        elif isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._check_keys(item)


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, yaml.MappingNode):
        return {str(key.value).casefold(): value for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {str(position): item for position, item in enumerate(node.value)}
    return {}
