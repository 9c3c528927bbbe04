"""The default recipe: screen the columns, find the switches among them, and train a selector on the switches.

committee   the predictor: four small networks, each of which holds out one fold of the rows
screen      the forward-backward selection that decides which columns are kept at all
gain        the held-out error that a column saves
idle        of a column on some rows: it saves only a small share of its usual gain there
switch      a column whose value tells where others are idle
gate        a selector network that sees some switches and masks other columns
regime      the rows that share one mask
band        the rows where one factor of a product is near zero. The other is nearly idle there, but it is no regime
"""
