"""The machinery of `uniform` and `posterior`: an integral over the allowed region, and a weighted sample of it.

See docs/uniform.md. To read, from the top:

sampler      asks and tells; `schedule` starts each stage, with sizes from `plan`
draws        plain random sampling
search       descents of the solver, from random starts and from those that `screening` chooses
strata       a `box` for each category and each missed island, which `islands` tells from the sample
subset       subset simulation in one box: its `levels`, the `cells` that `gaps` separate, its `moves` and `families`
adaptation   rounds of `importance` sampling from a `mixture`, which `clustering` fits and `laplace` adds to
findings     chooses among the methods' results, each an `estimate`, and tells the user
"""
