"""Simulated logs whose causes are known, for the demo and the tutorials."""
