"""Which code this process runs, so that a cluster's workers can be compared with their client."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path


@cache
def release() -> str:
    """The version, with a digest of the Python files, since clones at different commits have one version number."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for path in sorted(path for package in ("pulse", "swar") for path in (root / package).rglob("*.py")):
        digest.update(path.read_bytes())
    try:
        version = metadata.version("swar-pulse")
    except metadata.PackageNotFoundError:  # a clone on the path, not installed
        version = "of no version"
    return f"swar-pulse {version} (code {digest.hexdigest()[:8]})"
