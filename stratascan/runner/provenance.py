"""What a run records about the software and the machine."""

import platform
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from stratascan.core.memory import memory_limit
from stratascan.runner.execution.processes import MIB
from stratascan.runner.protocol.plan import Plan


def provenance(plan: Plan) -> dict[str, Any]:
    return {
        "name": plan.name,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "protocol": plan.protocol.model_dump(mode="json", exclude_unset=True),
        "versions": {"python": platform.python_version(), **_versions()},
        "commit": _commit(Path(__file__).parents[2]),
        "hardware": {
            "system": platform.platform(),
            "processor": _processor(),
            "cores": psutil.cpu_count(),
            "memory_mib": memory_limit() // MIB,
        },
    }


def _versions() -> dict[str, str]:
    """Ours, and those of our dependencies that are installed."""
    versions = {}
    for requirement in ["stratascan", *(metadata.requires("stratascan") or ())]:
        if re.search(r"extra == .dev.", requirement):
            continue
        name = re.split(r"[^\w.-]", requirement)[0]
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _commit(checkout: Path) -> str | None:
    if not (checkout / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.check_output(command, cwd=checkout, stderr=subprocess.DEVNULL, text=True)

    try:
        commit = git("describe", "--always", "--abbrev=40").strip()
        # `describe --dirty` writes the index, and leaves it locked if that write is killed.
        changed = git("status", "--porcelain", "-uno", ":!results")  # `reproduce` rewrites those.
        return f"{commit}-dirty" if changed else commit
    except OSError, subprocess.CalledProcessError:
        return None


def _processor() -> str:
    try:
        return re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    except OSError, IndexError:
        return platform.processor()
