"""A run of an agent on a named environment, kept in a folder from which it can go on."""
