"""What the CRF and the Regressor share: fitting, and their face to scikit-learn."""
