"""A fit and its forecasts for people: in words, which the commands print, and as a page."""
