"""The pieces of IC-INVASE, for the estimators and for any other training loop."""
