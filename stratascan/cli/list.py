"""``stratascan list``: what a protocol can name."""


def command() -> None:
    """List the methods, synthetic families and shipped protocols."""
    from inspect import getdoc

    from stratascan.core.terminal import Column, print_table
    from stratascan.datasets import FAMILIES
    from stratascan.registry import METHODS
    from stratascan.runner.protocol.document import Document
    from stratascan.runner.protocol.schema import read_protocol, shipped_protocols

    sections = {
        "Methods": {
            name: method.summary + (f" (extra: {method.extra[1]})" if method.extra else "")
            for name, method in METHODS.items()
        },
        "Families": {name: getdoc(family) or "" for name, family in FAMILIES.items()},
        "Protocols": {
            name: read_protocol(Document(path)).description
            for name, path in shipped_protocols().items()
        },
    }
    for heading, entries in sections.items():
        rows = [
            {"name": name, "about": about.partition("\n")[0].replace("``", "")}
            for name, about in entries.items()
        ]
        print_table(rows, {"name": Column(heading), "about": Column("")})
