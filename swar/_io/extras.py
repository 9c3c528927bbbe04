"""What a user is told who lacks one of the optional extras."""


def needs_extra(feature: str, extra: str) -> str:
    """The project is not on PyPI, so the command names a clone and not the package."""
    return f"{feature} needs the {extra} extra. Install it, in a clone of swar-pulse, with: pip install '.[{extra}]'"
