"""The search for a forecast's rules: forward selection on a sample of the steps. See docs/method.md."""
