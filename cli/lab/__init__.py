"""From a proof to a lab.

campaign   writes firmware for a board, beside a copy of `capture`, which runs on its own
measured   `leak --measured`: tests a board's traces, and leads from a peak to the spec
record     what `leak --record` keeps of a test
evidence   the page for an evaluator
"""
