"""A run of an agent on a named environment, saved in a folder from which it can go on."""
