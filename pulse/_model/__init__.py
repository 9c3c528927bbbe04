"""What the CRF and the Regressor share: fitting, rules and files."""
