"""TD3, and the two agents that refine its actions."""
