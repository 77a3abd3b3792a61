"""The machinery of `uniform` and `posterior`: an integral over the allowed region, and a weighted sample of it.

See docs/uniform.md. To read, from the top:

sampler      asks and tells; `schedule` starts each stage, with sizes from `plan`
draws        plain random sampling
strata       a `box` for each category and each missed island, which `search` finds
subset       subset simulation in one box: its `levels`, its `moves`, and its error from the chains' `families`
adaptation   rounds of `importance` sampling from a `mixture`, which `clustering` fits
findings     chooses among the methods' results, each an `estimate`, and tells the user
"""
