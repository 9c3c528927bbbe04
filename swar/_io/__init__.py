"""Files and terminal output, shared by `pulse` and `swar`."""
