"""What the objectives share: scoring the candidates of N+, and the three ways to decide which features stay."""
