"""The search for a forecast's rules: forward selection on a sample of the steps. See docs/method-pulse.md.

`selection` runs it from end to end. A `sample` of steps is drawn, and a `table` holds its levels on the `ladders` of
the `catalogue`. A `path` adds one rule at a time, which `growing` finds and `weights` fits.

A *ladder* is a family of nested conditions, such as "in the last k days" for each k. A *witness* is as much evidence
as one independent row gives. A rule is *strong* if its evidence pays its whole cost, and otherwise *weak*.
"""
