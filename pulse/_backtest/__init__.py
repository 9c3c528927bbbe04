"""Trains on what was known before some moment, and scores the forecasts from then on."""
