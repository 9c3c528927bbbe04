"""Strategies that choose features for any loss. docs/method-pulse.md explains the methods.

To read it, begin with `problem` (what a loss provides) and `search` (one run of Algorithm 1). Then:

- The default strategy: `significance`, which uses `costs`, `beam`, `admission`, `moves` and `refinement`.
- The review of its result: `review`, which uses `unions`, `scrutiny` and `claims`.
- A number for `l1`: `lasso`, with `penalties`, `validation` and `branch_and_bound`.
- Scoring candidates: `frontier` lists them, and `candidates` sums over their rows, in `batches`.
- The rows as a loss sees them: `groups` and `design`.
- A rule's alternatives: `alternatives`, which uses `replacements`, `lookalikes` and `other_units`.

A *conjunction* is the sorted ids of conditions that must all hold. A *term* is what a weight goes to, such as a
class. A *key* is a conjunction with a term. A *parent* is a conjunction that candidates extend by one condition.
"""
