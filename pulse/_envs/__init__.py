"""The paper's mazes, and what connects any Gymnasium environment to a history."""
