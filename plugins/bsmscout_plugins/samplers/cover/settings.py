"""The settings of `cover`, each with its reason. Those of the solver stand in `solver/instances.py`."""

# Sharing the evaluations. docs/cover.md says what each search does.
LEAST_SHARES = {
    # search: (before the first valid point, the least afterwards)
    "descend": (0.8, 0.01),
    "explore": (0.0, 0.02),
    "aim": (0.1, 0.015),
    "end": (0.0, 0.015),
    "fill": (0.0, 0.04),
    "branch": (0.0, 0.15),
    "moves": (0.0, 0.04),
    "population": (0.1, 0.005),
    "sweeps": (0.0, 0.002),
    "screening": (0.0, 0.0),
    "guide": (0.4, 0.4),
}
AMPLE_TURNS = 1000  # With a budget of fewer turns the least shares of the climbs shrink, as each needs several turns.
OUTLINE_SHARE = 0.4  # With such a budget, "end" gets up to this share while some end of an axis has stopped no climb,
RETRY = 8  # or has moved by so many cells since it did.
POWER = 3.0  # The rest goes by this power of each search's recent gain per evaluation.
MEMORY_SHARE = 0.05  # "Recent" is this share of the budget, and 200 evaluations more.
DOUBT = 10  # Each search is credited with so many average evaluations, so that a short run of bad luck is forgiven.
END_WORTH = 5.0  # Moving the end of an axis by one cell counts as this gain, since it opens a whole row of cells.
PROOF_WORTH = 0.5  # Evidence against an open cell of the edge counts as this gain.
EXTREMES_SHARE = 0.5  # The least share of "end" while an end of `extremes` is open.
FRESH_CLOSED, FRESH_STILL = 0.9, 0.5  # The share of fresh starts once the edge is closed, or has merely stopped.
STILL_SOON, STILL_CELLS = 0.003, 8  # It counts as stopped below this share of recent cells, and so many more.
MOSTLY, FRESH_WAITING = 0.5, 0.6  # With this share of the edge closed, a verdict waits for them, and they get this.
FRESH_AFTERWARDS = 0.4  # Their share falls by this factor once there are enough, while some of the edge is open.
# The odds of each kind while more are needed, and afterwards. A separate region changes a map the most.
FRESH_ODDS = {"descend": (4.0, 0.1), "aim": (1.0, 0.1), "sweeps": (1.0, 0.1), "screening": (3.0, 0.25)}
FRESH_ENDS = 0.25  # The odds of climbs to open ends beside them.
SMALL_BUDGET = 20_000  # Up to so many evaluations per run the calculators are taken to be slow, and the guide is on.
# A climb takes one step per batch, so a run needs many batches. But each has a fixed cost, so small ones stay few.
BATCH_SIZES = ((200, 50), (1000, 300), (2000, 1024))  # The number of batches, for as long as they stay below this size.
LEAST_BATCH = 8
RAMP = 64  # Until a point is valid, a batch has one point for each RAMP spent.

# The map
MEMORY = 6 * 10**9  # Bytes that the maps of all runs together may take.
LAYERS = 48  # The most grids that copies of the planes for the values of a choice may bring the archive to.
CATEGORY_WEIGHT = 0.5  # What a cell of such a copy is worth.
SURVEY_SHARE, SURVEY_LEAST, SURVEY_MOST = 0.01, 16, 3000  # Evaluations between two surveys of the edge.
SEEDS_SHARE, SEEDS_MOST, SEEDS_LOOKED_AT = 0.1, 5000, 200_000  # Seeds are evaluated again, so they cost budget.

# Climbs. Lengths are in the unit cube, and distances in cells.
CLIMBERS = 1024  # At one time: enough for as many workers.
TURN, TURN_STEPS = 1.5, 8  # A turn pays for TURN times one measurement of the slopes and so many steps.
DESCENT_TURNS = 40  # What a descent from a random point may cost. Most that take over 10 would still arrive.
FIRST_DESCENT, LEAST_DESCENT = 10, 2  # A small budget lowers that to these, before and after the first valid point.
AIM_TURNS = 10  # What a descent inside an empty cell may cost.
REVIEWED = 0.4  # Ended climbs get new goals once they number this share of a batch.
OWED_TURNS = 3  # A task that is so many turns ahead of its share must let its climbs go.
OVERDRAFT = 10  # A task may get so many times further ahead than it may lag, as one long climb can take it there.
PROBING = 0.25  # A new climb soon gives this many points per batch for each parameter, so few are started at once.
BRIEF = 3  # When only their number counts, aimed descents get one turn for so many parameters.
FAR_PACE = 0.7  # A climb with a far goal gets another turn if it keeps this share of the scan's pace.
END_PACE = 3.0  # So many cells in a turn are always enough for a climb towards an end.
LEAST_PROGRESS = 0.1  # And in any case it must come so many cells closer.
PATIENCE = 5  # Goals in a row that a climb may miss, or slow turns that it may take, without giving new evidence.
GAIN_MEMORY = 5  # Steps over which a climb's gain is averaged.
GREED, SHARED = 3, 0.7  # Climbs are copied by this power of their gain, which each copy lowers by this factor.
FIRST_RADIUS, LOCAL_RADIUS, LEAST_RADIUS = 0.3, 0.03, 0.005  # From a random point, a known one, and for a new goal.
JITTER = 1e-6  # A climb starts so far from a known point, so that no point is evaluated twice.
WANDER = 0.5  # The largest share of a step that varies the parameters which the goal leaves free.
CANDIDATES = 12  # Cells that are compared for each goal.
NEAR_REACH, FAR_REACH, FAR_SHARE = 8.0, 60.0, 0.7  # Their distance; and the share of far goals after a descent.
END_FROM_RANDOM, END_FROM_BEST = 0.25, 0.4  # Where climbs towards an end start; the others start on the edge.
CROWDED = 10  # Each climb under way to an end lowers its odds of another, to 1 / (1 + CROWDED n).
AIM_FROM_NEAREST = 0.25  # This share of aimed descents start from the nearest miss, if there is one.

# Unphysical steps
ASIDE = 1.5  # After one, a climb drifts so far towards the physical side, per length of the step that it needs.
TURNED = 8  # The most climbs that are turned aside at once, which bounds the cost.
SIDE_POINTS = 150  # The physical points, and the unphysical ones, that the fit of that side remembers.
SIDE_REACH, SIDE_RIDGE = 0.15, 1e-3  # The distance per parameter of those that count most, and the damping of the fit.

# Sweeps
SWEEP_POINTS = 50  # With more, few sweeps would pass a dip that depends on two parameters.
SWEEPS_OPEN = 32  # At one time: enough for CLIMBERS workers.
SWEEP_FROM_EDGE = 0.3  # This share of them keep the other parameters of a valid point. The rest draw them at random.
SWEEP_SHOWN = 0.15  # The odds of a parameter that the plane shows, since its cells already test it.
DIP_CONTRAST, DIP_DEPTH = 4.0, 0.01  # A dip bends so much more than its background, and closes this share of the gap.
DIPS_FOLLOWED, DIP_TURNS = 2, 3  # The most climbs that one sweep starts, and what each may cost.
DIP_REPEATS = 2  # A dip at a place where n were followed has the chance DIP_REPEATS / (DIP_REPEATS + n) to be followed.
DIP_RADIUS = 0.25 / SWEEP_POINTS  # Their first steps must stay in the dip.

# Screening
SCREENING_SHARE, SCREENING_SIZES = 0.02, (300, 3000)  # The points that are compared at once, which costs their square.
SCREENING_TURNS = 12  # One climb starts for the cost of so many turns, so the climbs cost less than the points.

# Evidence
TOLERANCE = 0.3  # A climb is held if its slopes promise fewer cells than this, and less than half the way.
POLISH = 0.003  # The same for the last climb to an end, whose value is quoted.
TOUCHING = 1.5  # Only a climb that ends within so many cells of its goal says anything about that cell.
HOLDS, STALLS = 2, 4  # The fewest climbs, held or else stalled, that close a cell.
OVERTURNED = 0.002  # More are needed if this share of the filled cells had been closed by so many.
END_TRIES = 8  # Climbs that must fail to move an end before it is closed.
AT_BOUND = 1e-4  # An end lies at a bound on its column if it is within this share of it, and of the width of a band.
ROUGH = 3e-3  # Where noise has made the probes longer than this, the slopes prove nothing, and a hold is a stall.
NAMED_SHARE, END_SHARE = 0.1, 1e-6  # A cell, or an end, names a bound with this share of the largest multiplier.
ON_DISTANCE, ON_SHARE = 0.01, 0.1  # A point lies on a bound or face within this distance, and this share of the limit.
AGREEING = 3  # The cells of an edge within this distance vote on what holds each of them.
FAILED_SHARE = 0.01  # A map is not settled if failed points close more than this share of an edge.
WEAK_SHARE = 0.05  # An edge counts as judged by slopes if stalls close at most this share of it.
RECENT = 0.25  # Growth is judged over this last share of the evaluations.
GROWING = 0.01  # A plane is still growing if this share of its cells came in that time.
STILL = 0.001  # It is never settled above this share; without slopes, above a quarter of it in the last half.
BASIN_RADIUS, BASIN_HITS = 0.25, 5  # Enough descents must be made to start so often within any ball of this radius,
DESCENTS_LEAST, DESCENTS_MOST = 500, 15_000  # but their number stays between these.
SCREENED_PER_DESCENT = 8  # So many random points must be screened for each, which costs less than it does.
AIMED = 200  # Nothing is called held until so many descents from random starts have failed to fill empty cells,
SWEEPS_TO_HOLD = 15  # and so many sweeps have been made for each parameter.
SWEEPS_TO_SETTLE = 125  # So many more, times the cube of the hidden parameters, as a dip may depend on several.
SWEEPS_MOST = 4000  # About as costly as DESCENTS_MOST in few parameters.
PAINTED = 10  # Without enough of both kinds, the verdict on the edge is drawn only so many cells beyond it.

# The guide
REMEMBERED, TRAINING = 2000, 450  # The latest points that it keeps, and the most for one fit, which costs their cube.
FITS, SCREENED = 70, 64_000  # Fits and candidates over the whole budget, which bounds their cost.
THOROUGHNESS = 600_000  # The fewest points of a fit, times the budget: with a smaller one, a point is worth more.
REFIT = 8  # Early on, it fits again whenever the points have grown by one in so many.
NEWEST, COMMON = 5, 0.1  # The latest fifth of a fit's size has five times the odds to be in it; the least odds of any.
FEWEST_SCREENED, MOST_SCREENED = 6, 32  # Candidates for each evaluation.
QUEUED = 8  # The fewest points that are chosen at once.
GUIDE_MEMORY = 200  # Evaluations over which the success of its moves is averaged.
BOLD_FIRST, BOLD_LAST = 0.5, 0.03  # The share of its points that look for other parts of the region.
BOLD_FINDS, BOLD_FADING = 12, 5  # It falls by 1/e with each so many separate finds, and so often over the budget.
ANEW_BOLD, ANEW = 0.7, 0.05  # The share of bold candidates, and of the others, that are random points.
EXPLORING = 0.5  # Each move is tried as if it had this share of the mean success more.
OUTLYING, RIVALS = 0.4, 4  # This share of the candidates start from the most outlying of so many valid points.
SHAPING = 1.5  # A shaped step follows this power of the surrogate's lengths.
LEAST_WORTH, IDLE = 0.03, 2  # What a point in filled cells is worth, and a further power that lowers that.
NEAR = 0.25  # Beyond this share of the distance between random points, a candidate gains nothing by being apart.
CAUTION = 10.0  # The power of a candidate's chance to be valid, in its merit. It is 1 for a bold one.
APART, SPREAD = 1.5, 1.0  # The powers of its distance from the nearest valid point, and per parameter from all.
