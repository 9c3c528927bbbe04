"""How much less evidence there is where rows depend on each other. docs/method.md has the reasoning."""
