"""The default recipe: screen the columns, find the switches among them, and train a selector on the switches."""
