"""A rule set at one moment of each episode: from a whole log, or from a stream of events."""
