"""Describe the hardware and libraries behind a set of figures."""

import os
import platform
from importlib import metadata
from pathlib import Path

_LIBRARIES = (
    "anchors_widget",
    "alibi",
    "dice-ml",
    "NICEx",
    "anchor-exp",
    "explainiverse",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
)


def describe() -> dict[str, str]:
    """Name the processor, the system and the versions."""
    return {
        "processor": _processor(),
        "cores": f"{os.cpu_count()}, one used",
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    } | {name: _version(name) for name in _LIBRARIES}


def _processor() -> str:
    # On Linux, `platform` knows only the architecture.
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"
