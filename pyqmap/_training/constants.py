"""Every number that steers a fit, with its reason. docs/default-fit.md defines the words.

None has units: a length is in widths of the target, and a count is in effective rows unless it
says "rows". `benchmarks/ablation.py` measures what the ingredients that they belong to buy.
"""

# Rows and weights

FEW_ROWS = 100  # With fewer effective rows a median is off by over 0.1 widths, which is a warning,
UNEVEN = 0.2  # if they are also less than this share of the rows, so that the weights are to blame.
BALANCE_ROWS = 200  # In a bin of fewer rows the balancing factor would follow single weights.
BALANCE_BINS = 64  # Within one such bin of log(pt) from 25 to 1,000, pt⁻⁴ changes by a quarter.
BALANCE_ROUNDS = 4  # Correlated controls undo each other's factors, less in each round.
NEGLIGIBLE_WEIGHT = 1e-6  # Of the mean. Such a row changes no sum, but would still claim bins.
MAX_COPIES = 100  # More rows than this in one place are a point mass, and not one event reused.
COPIES_VALUES = 1 / 3  # Unless they hold less than this share of the usual number of target values.
REPEATED_SIZE = 6  # Four times what independent events can give: see `copies._times_listed`.
EVEN_GAPS = 0.2  # If more of the gaps between values equal the next one, the values lie on a grid.
GROUPS = 2**14  # Of near copies. Their sums give a variance to 1%, and their numbers fit 16 bits.
FINER_CELLS = 8  # A crowded cell is cut this much finer, which leaves a dozen rows even on a line.
CONTINUOUS_VALUES = 1000  # With more distinct values, rows rarely agree in every input by chance.
DISTINCT_SHARE = 0.9  # The same holds in a small sample if nearly all of its values differ.
SPARSE_TABLE = 5  # Combinations of discrete inputs for each of their values, from which on a fit
# must predict a combination from the others, and so whole combinations are held out.
HELD_OUT_FOLDS = 10  # One group in so many is held out, to judge trees, networks and the whole fit.
JUDGED_ROWS = 20_000  # At most, of each sample. They resolve a gain well below `NETWORK_PRICE`.
TWIN_GAP = 10  # Twins in float32 and float64 are this many times closer than their neighbours.
CHUNK_ROWS = 2**16  # Enough to hide Python's overhead, while a column stays in the cache.

# Large samples

MEMORY_ROWS = 1_000_000  # Up to so many rows a side, a fit holds them all.
LARGE_TARGETS = 2  # At a time. One uses the threads while the other takes a step on its own.
PILOT_ROWS = 300_000  # Of each larger sample. They take a few hundred MB, and find most structure.
SHARED_READING = 4  # Replicas that share each pass. Each holds its own fit of the pilots in memory.
UNSEEN_ROWS = 2.0  # Where a pilot has n rows, all rows rarely weigh more than 2 (n + 2) of its own.
HEAVY_ROW = 10  # Times the mean weight. A pilot without such rows could not balance their weights.
DISCRETE_VALUES = 10_000  # A control with at most so many has the rows of each value counted,
RARE_SHARE = 0.1  # and this share of a pilot is kept for the rare ones among them.

# Atoms and grids

ATOM_SHARE = 0.001  # Of one sample. A rarer value is too rare to fit a share for.
CROWDED = 0.6  # An end of a grid with this share leaves too few levels for the other points.
SPIKE = 10  # A value away from the ends must have this many times the rows of its neighbours,
LONE_SPIKE = 3  # or this many times those of each of the two next to it,
SPIKE_ROWS = 20  # and this many rows, which chance does not give to a finely rounded value.
TALLER_SPIKE = 2  # A small spike must be this much taller than the ninth commonest value.
SMEARED_SHARE = 0.02  # A mass of this share that is not modelled shows in a KS distance.
STRAY_SHARE = 1e-4  # So few values beyond an atom are strays, and not a part of the continuum.
FAR = 10  # Values this many times the range of the others away from them are fills or errors.
ROUNDING_ERROR = 1e-6  # So close to an atom or a bound, over its distance from the median.
GRID_TOLERANCE = 0.02  # Of a step. Values that were rounded twice are this close to their grid.
GRID_POINTS = 100_000  # A finer grid could not be told from a continuum.
MANTISSA_VALUES = 10  # So many values with a coarser step prove a short mantissa.

# Gaps and coverage

GAP_WIDTH = 0.01  # Of the range. The crack between a barrel and an endcap has over twice as much.
GAP_OUTER_SHARE = 0.02  # Of the distinct values at each end, which that range leaves out.
GAP_NEIGHBOURS = 20  # So many values beside a gap give their spacing to about a fifth.
GAP_SPACINGS = 30  # Chance makes one gap in 10⁸ this many times as wide as that spacing.
GAP_STEPS = 2.5  # This is enough among rounded values, whose steps at most double,
GAP_ROWS = 150  # if so many rows are lacking. An event's five objects must not pass for rounding.
CHANCE_SHARE = 0.0025  # Of fresh events, which each kind of chance may leave uncovered.
MARGIN_ROWS = 8  # The outermost so many give the scale of a tail to about 40%.
CLUSTER_ROWS = 10  # Fewer distinct values beyond a wide gap are wild ones, and cover nothing.
COMMON_ROWS = 20  # An integer between two that have so many rows would have had some.
COMMON_REACH = 3  # Scales of a tail, within which an end may miss such a value by chance.
TARGET_REACH = 0.5  # Of the range of a target's values. Further from them, it is far beyond them.
REACHING_SHARE = 0.01  # Fewer rows beyond a wide gap may be errors, and cover only their own range.
LITTLE_OVERLAP_ROWS = 5  # So few rows lie beyond a tiny sample by chance.
LITTLE_OVERLAP = 0.05  # With more of a sample where the other has no events, a fit warns.

# Angles. Lengths are shares of the period.

SEAM_ROUNDING = 3e-4  # A mantissa of 10 bits can round a value this far beyond the seam.
SEAM_GAP = 0.01  # An angle has a value so close to each end. One from -3 to 3 stays twice as far.
SEAM_ROWS = 10  # And it has so many distinct values
SEAM_REACH = 0.05  # this close to each end, which a tail that ends there by chance does not.
SEAM_IMBALANCE = 3  # Its density differs by less than this factor across the seam.
SEAM_LEVEL = 1.6  # A density that changes by less than this factor on one side of the seam
SEAM_RISE = 2.5  # does not rise by this one on the other. One that starts from zero rises by 4.

# The centre of a periodic target. A length is that of the mean arrow, from 0 to 1.

CENTRE_ROWS = 50_000  # Of each sample. The learner refines what so many rows leave of the centre.
CENTRE_BINS = (4, 8, 16, 32, 64, 128)  # Along an input. The last can follow some 30 whole turns.
CENTRE_LINES = 3  # A direction rarely turns far with more inputs than this.
CENTRE_GAIN = 0.03  # A line that adds less to the length follows a turn that a learner fits better.
TURNING_LENGTHS = (
    0.05,
    0.3,
    0.5,
)  # At these lengths, the two centres may differ
FURTHEST_TURNS = (0, 1 / 12, 1 / 2)  # by this much. A ripple on a uniform sample is no direction.
CUT_DIRECTIONS = 72  # The circle is cut open at one of so many points: where the fewest events lie,
CUT_SHARPNESS = 8.0  # by a von Mises kernel about 20 degrees wide.

# Orderings

EQUAL_VALUES = 2.0**-22  # Values this close, over their size, differ only by float32's rounding,
CLEAR_DIFFERENCE = 1e-4  # unless most differences are smaller than this, as those of two times are.
ORDER_ROWS = 10  # An order is no accident if chance would break it in so many rows,
ORDER_SHARE = 0.005  # and in this share of them.
COARSE_STEPS = 6  # A target whose standard deviation is fewer steps counts as a small count.
NARROWER = 0.7  # A difference with less than this share of the target's spread is easier to fit.
PRESSED = 0.1  # Events press against a limit if 1% are this near, over the median's distance.

# Bounds, limits and cuts

UNCANCELLED = 1 / 3  # Of their sizes. Weights with a larger total are no subtracted background.
STOP_SPAN = 0.7  # Widths that the outermost rows span at most at a limit. A normal tail has 1.2.
MOVING_SPAN = 0.1  # So short a span shows a fixed limit even in rows whose inputs are extreme.
POWER_ROWS = 64  # With fewer rows, the power of an end cannot tell a limit from a tail.
POWER_CELLS = 4  # Within fewer cells of a grid, the power is that of the dither.
POWER_GROWTH = 0.33  # Times the log of the rows: a power that no normal tail in 1,000 gets below,
MOST_POWER = 3.0  # up to this one. A skewed peak's short tail has little more in a large sample.
EXPECTED_POWER = 0.6  # So much more is allowed where a limit is expected, as at 100%.
POWER_DRIFT = 0.15  # Beside noise, a beta distribution's power rises less further out.
LIMIT_ROUNDING = 1e-3  # A limit moves in to a float32 by at most this: far below any error.
CUT_SHARE = 0.01  # Of a sample, over which its density hardly changes next to a cut,
CUT_ROWS = (150, 2000)  # but at least and at most so many rows.
CUT_POWER = 0.05  # Beside noise, the logarithm of the power at a cut is this close to 0.
CUT_POINTS = 20  # A grid with fewer points, such as a rating's, ends abruptly by nature.
FLAT_DISTANCE = 0.02  # Beside noise, a uniform sample's quantiles are this close to a line.

# Tails

TAIL_START = 0.2  # The largest share beyond a knot that still tells of the tail's shape.
KNOT_ROWS = 8  # With fewer rows beyond it, a knot would follow single wild values.
WILD_ROWS = 32  # At most so many rows at an end are wild values, if they lie
WILD_RATIO = 3.0  # this many times as far out as the next row,
WILD_ODDS = 1e4  # and even a Cauchy tail would leave such a gap only once in so many samples.
PLAIN_GAP = 0.12  # Between the knots of a tail that has too few rows: that of a normal one at 1%.
TAIL_END = 1e-8  # The share beyond the last knot. No analysis has events enough to see further.
SLOPE_MEMORY = 0.85  # For each knot. Beyond the samples' reach, a tail turns exponential.
# Priors on the logarithm of the gap between knots, as standard deviations for each knot.
GAP_SLOPES = (0.15, 0.5)  # From about normal or exponential, to a power law.
GAP_ROUGHNESS = (0.03, 0.15, 0.6)  # From smooth, to a shoulder or a second peak.
GAP_DIFFERENCES = (0.0, 0.12, 0.35)  # Between the samples: none, a tenth, or a third of a gap.
SAME_TAIL_ODDS = 1.0  # For none. Higher odds lose a real difference that 300 rows a side show.
GAP_DRIFT = 0.35  # From one knot to the next, a difference changes by this share of its size.
# The levels of an input's quantiles between which a ramp runs: all of its range, then three pieces.
STRETCH_RAMPS = ((0.02, 0.98), (0.02, 0.4), (0.3, 0.7), (0.6, 0.98))
STRETCH_ROWS = 100  # With fewer rows in a sample's tail, only a doubled length would show.
STRETCH_MOST_ROWS = 100_000  # Of each tail. They give its length to 0.3%.
STRETCH_FALSE_ALARMS = 0.01  # The chance that noise alone makes a tail depend on some input.
BEND_CHI2 = 2.0  # Below this, the samples' bends are one. Noise alone gives 1 on average.
MAX_BEND = 10.0  # More is a gap or a spike between two levels, which no bend describes.
STRETCH_CELLS = 12  # For each ramp of a tree's lookup, so that a step is far below the noise.

# Beyond the rows

BORDER_ROOM = 0.02  # A gap of less than this share of an input's range needs no border.
# Where a trend is stored, in lengths of the rows' range. A line between two errs by under 1%.
BORDER_DISTANCES = (0, *(0.02 * 1.3**k for k in range(24)), *(2.0**k for k in range(4, 11)))
BORDER_STEP = 0.75  # Beyond the last whole number: past its own term, and short of the next number.
BORDER_NEAREST_ZERO = 30  # Towards 0, a trend stops at about this fraction of the border's value.
SCALE_LEVELS = (
    0.9,
    0.995,
)  # Between these, a positive target's scale is high up and well measured.
SCALE_MENDED = (
    1.05  # That at its last value is noisy, and is taken back to it by up to this factor.
)
SCALE_STEP_POWER = 1.15  # A cut has the power 1, and a density that fades like a root has 1.5.
TREND_CELLS = 2**22  # Of the paths that are held at once, which then take 32 MB.
TREND_FEWEST_PLACES = 8  # An input with fewer values is a set of categories, and has no trend.
TREND_PLACES = 32  # Along an input, at which a fitted map's quantiles are read,
TREND_EVENTS = 48  # for so many events.
TREND_WINDOWS = (0.5, 1.0)  # A law is fitted to these outer shares of those places.
TREND_MOVE = 0.25  # A target that moves by fewer widths along an input has no trend in it.
TREND_ONSET = 0.4  # A trend sets in gradually, and is half taken once it has moved this far.
TREND_STEPS = 4  # Nor has one that moves by fewer steps between neighbours, as among modules.
TREND_WARPED_MOVE = 2.0  # TREND_MOVE from a warp on, since a trend would move peaks and ridges too.
TREND_CLOSE_MOVE = 2.0  # From this move on, later targets have not seen it without its trend.
TREND_CLEARANCE = 4.0  # A target that lies within so many widths of a bound must not be shifted.
TREND_WIDTH_SHARE = 0.05  # Of the events' own variance, in the spread that sets a trend's scale.
TREND_DRIFT = 3.0  # A curve that is no power law misses by this many times its windows' difference.
TREND_MISSED = 0.5  # A trend that leaves more of the events' moves unexplained does not help.
TREND_JUMP = 3.0  # A step this many times steeper than those around it is an edge, and no trend.
TREND_ODDS = 0.03  # For each other power, against a line or a logarithm.
TREND_CHI2 = 9.0  # A difference keeps its size, or its proportion, up to three standard deviations.
TREND_FREEDOM = 4  # A fitted curve has about so many independent errors.
TREND_DOUBT = 0.01  # The least error of a continuation, as a share of its move.
TREND_LOG_SCALE = 7.0  # A trend shrinks a target to no less than a thousandth.
LEEWAY_PILOT = 10_000  # The rows of each sample that give the variation "extrapolation".
LEEWAY_ROWS = 100  # The nearest tenth of them, and at least so many, stand for a border.
LEEWAY_BINS = 8  # Along an input, in which the mean correction is compared with a line.
LEEWAY_DRIFT = 1.4  # The correction may change this many times as fast as that line.
LEEWAY_REACH = 8.0  # From so many lengths of the rows' range on, that line is believed less.
LEEWAY_SHARE = 0.15  # Of the correction, for each factor of e in the distance from the rows.
LEEWAY_FADED = 0.25  # Of a change of width that the map has given up.
LEEWAY_NOISE = 2.5  # The least error of a shift, in errors of a sample's mean.
LEEWAY_LOG_ODDS = 3.0  # The most by which the log-odds of an atom are varied at one border.
LEEWAY_VALUES = (
    1.5  # A label that a sample lacked is off by so many RMS of the others' corrections,
)
LEEWAY_VALUE_SHARE = 0.5  # and by this share of the correction.

# Bins

MAX_BINS = 1000  # Leaves room for edges below 1,024 thresholds. Finer steps would be below noise.
ROWS_PER_BIN = 4  # A small sample gets fewer bins, so that most hold rows of both samples.
BIN_EVEN_SHARE = 0.3  # Of the bins go by distance and not by rank, to resolve a sparse tail.
BIN_GAP_CAP = 20  # A gap counts as at most this many usual ones, since a sentinel is not far away.
WIDE_GAPS = 20  # So many of the widest gaps between values may lead to sentinels or outliers,
WIDE_GAP_SHARE = 0.05  # but no more than this share of them, or a coarse input would lose its tail.

# Step 1: the transform

TRIAL_ROWS = 15_000  # A side, for each trial fit. They resolve costs as close as the next, and
# show the large effects alone: with more rows, their proxies in correlated inputs would get in too.
LINK_GAIN = 0.0015  # In log likelihood per row. A logarithm slows mapping, so it must gain this.
TRIAL_CLOSE = 0.05  # If it loses by less than this, it is tried again with its interactions.
CROWDING = 10  # A density that rises this much towards a bound needs a logarithm there.
CENSORED_SHARE = 0.04  # A smaller mass on a bound lies beyond all but the outermost levels.
BOUND_MARGINS = (1e-6, 0.01)  # Least and most room beyond a bound, in median distances from it.
MASS_ROWS = 5  # Fewer equal values are a heavy row or its copies, and not a point mass.
POINT_MASS = 0.005  # A smaller share of equal values cannot pull a robust width to zero.
BLUR = 2e-3  # The width of a point mass during the fit: far below the error of any quantile.

# Step 1: limits and warps

LIMIT_ROWS = 30  # A sample stops abruptly if its outermost rows, at least so many,
LIMIT_SPAN = 0.3  # lie within this many widths, as those of a tail do not,
LIMIT_RISE = 3  # and twice that length holds at most this many times as many.
WARP_ROWS = 50_000  # Of each sample, in which to look for a reason to warp.
WARP_CELLS = 256  # Of equal shares, between whose ends the knots are chosen.
WARP_DRAWS = 4  # Normal residuals for each row, so that their noise is below that of the rows.
KNOT_PRICE = 8.0  # In log likelihood. Noise gains less at any of the places tried.
SHARP_CONTRAST = 2.5  # A density that changes by this factor at a knot has a corner there.
CORNER_WIDTH = 0.05  # Knots within so many widths of one another count as one corner.
# From each contrast on, what a warp must gain in log likelihood per row. Skews and moving valleys
# give mild contrasts too, and shapes follow those better.
WARP_PRICES = ((SHARP_CONTRAST, 0.003), (1.9, 0.04))
OPEN_END = 1e4  # Where no limit is near, a warp goes on straight for so many widths.
CLOSED_END = 1.5  # Where an end is nearer than so many widths, the warp opens it into a tail:
END_HALVINGS = 12  # so many times, half of what is left of the way
END_STEP = 0.2  # gets this many widths, as in a normal tail at three standard deviations.

# Step 2: effects and their priors

# The budget. A step solves for all coefficients at once, which takes their number cubed.
MAIN_COEFFICIENTS = 640  # Of all curves together. More than 20 inputs get fewer splines each.
PAIRED_INPUTS = 16  # So many of the strongest inputs may interact, which makes 120 pairs.
LOCATION_BUDGET = 900  # Coefficients of interactions: eleven smooth ones in the location,
WIDTH_BUDGET = 300  # four in the log width,
SHAPE_BUDGET = 150  # and two in a shape. A truth that needs more is no sum of pairs.
BUDGET_ROWS = 350_000  # With fewer rows, the location's shrinks as their fourth root.
EDGE_COST = 32  # An edge counts as so many of the location's: it may interact with each curve.
CURVE_SPLINES = 32  # Follow about ten oscillations. The prior, not this number, sets smoothness.
PAIR_SPLINES = 9  # On each axis of an interaction, whose cost goes as their sixth power.
PAIR_CELLS = 128  # On each axis, so that a histogram of the pair stays in the cache.
PAIR_COARSE_CELLS = 16  # Again about two for each spline.
ROWS_PER_SPLINE = 30  # A small sample gets fewer splines, since it could not measure more.
# Each prior is a coordinate, and the power at which its waves decay (`None` for a straight line).
CURVE_PRIORS = (
    ("value", None),
    ("value", 2.5),  # a gentle bend
    ("rank", 2.0),  # smooth where the rows are, as in log(pt)
    ("rank", 1.0),  # with kinks
    ("rank", 0.0),  # rough, or the levels of a category
    ("size", 2.0),  # symmetric about zero, as a detector is in eta
    ("size", 1.0),
)
PAIR_PRIORS = (("mixed", 2.5), ("mixed", 0.75))  # Smooth or rough, in the mean of value and rank.
AMPLITUDES = 27  # Half decades of signal to noise, from 1 up to a target without any noise.
AMPLITUDE_ODDS = 0.85  # Each half decade is a little less likely than the one below it.
NEGLIGIBLE_MODE = 1e-2  # A direction whose prior variance is this share of its noise is dropped.
OVERLAP_ROWS = 25  # A difference is flat beyond the last rows that both samples have,
OVERLAP_SHARE = 0.02  # or in small samples beyond the last such share of them.
FEWEST_RIVALS = 3  # Even with one input, an effect needs odds of 3 to 1 for each of its factors.
SCREENED_COLUMNS = 40  # Of a prior, in screening. An interaction shows in these largest ones.
NEW_INTERACTIONS = 8  # In one step. The best few often explain the rest, and the solve is cubic.
FREE = 1e6  # A prior of this many standard errors constrains nothing.
FREE_SLOPE = 100.0  # The same for a slope on trial, yet still well conditioned if inputs are equal.
SLOPES_CHI2 = 4.0  # Above their number. One slope that deserves a place gives twice this.
ROUNDING = 1e-10  # A difference of sums that is a smaller share of them is rounding error.
HUBER = 2.0  # A score is clipped at this many widths, which loses 1% of a normal's information.
MAIN_STEPS = 2  # Newton steps before interactions. More would take those for curves and edges.
MAX_STEPS = 8  # Newton steps in any other search. Most settle in three or four.
LARGE_MOVE = 0.03  # χ² per row. After a smaller step, what is left is hard to see in a trial.
FAR_OFF = 0.1  # χ² per row. After a larger step of the width, the location needs another turn.
SAME_WIDTH = (0.03, 0.2)  # The RMS and the largest change of log σ that leave a curvature usable.
SEARCH_SETTLED = 0.005  # χ² per row, or a move of 0.07 widths. Step 4 does the rest.
SETTLED_CHI2 = 30  # A step of less is within the noise of a few dozen coefficients.

# Step 2: edges

EDGE_HINT = 14.0  # The χ² that proposes a jump. Noise reaches 12 somewhere in 1,000 bins.
EDGE_EVIDENCE = 7.0  # The log Bayes factor that keeps one: the log of the 1,000 places tried.
NEW_JUMPS = 2  # For an input in one step. A crack has two edges, and neither shows well alone.
MAX_EDGES = 24  # In all inputs together, since their interactions grow as their square.
EDGE_RIVAL_PRIOR = 1  # With no curve yet, a jump must beat this one of CURVE_PRIORS,
EDGE_RIVAL_SIZE = 100  # at this many standard errors, lest a slope be taken for steps.
EDGE_WINDOW = 0.01  # The share of the bins on either side within which one step moves an edge.
EDGE_ROWS = 20_000  # No more rows than this are fetched on either side for that.
EDGE_STUDENT = 4  # Degrees of freedom of the loss that places edges. Four resist outliers.
JUMP_ROWS = 3  # In a region. With fewer, its location would follow one row, however wild,
WIDTH_ROWS = 6  # with fewer than these its width would,
SHAPE_ROWS = 100  # and with fewer than these its shape.
MIRROR = 0.05  # Edges at -a and b bound one region (a barrel) if a and b agree to this share.

# Step 2: many values

FEW_VALUES = 16  # Up to so many, curves and their products already have a level for each value.
FEW_LABELS = 32  # A category with more has no interactions: one would take a third of the budget.
ROWS_PER_VALUE = 3  # With fewer on average, an integer names an event and not a group of them.
RUNGS = 8  # At most, of the variances that a value's term may have. They are 4 or more times apart,
LOWEST_RUNG = 0.2  # from this share of the noise, below which a term would be shrunk to nothing.
RUNG_COUNT = 0.1  # Values that each rung is given beforehand, so that none becomes impossible.
RUNG_STEPS = 30  # Of expectation maximisation. Later ones only trade rungs that are alike.
FAR_RUNG = 50  # From so many times the lowest rung on, a term stands out of its noise.
VALUE_EVIDENCE = (3.5, 5.0)  # The log likelihood that those rungs must gain, and that all must.
ROUGH_SIGMAS = 3.0  # Integers get terms if neighbours differ by so many standard errors in all,
PEAK_CHI2 = 20.0  # or one value by this χ², which noise reaches in one of 100,000 values.
LEAST_WIDTH_TERM = -6.0  # In the log width. That of a stuck channel would fall without end.
SHARE_DISPERSION = 0.7  # That of independent rows, under the raised curvature of an atom's share.

# Step 2 for the share on an atom

MAX_LOGIT_STEP = 3.0  # The most that one row can ask for, where Newton's step would be unbounded.
MIN_CURVATURE = 0.02  # Of the mean, so that a region wholly on or off the atom stays finite.

# Step 3: trees

# Few small trees with long steps, since mapping pays for every leaf.
TREES = {
    "num_iterations": 300,
    "min_data_in_leaf": 30,
    "lambda_l2": 10.0,
    "learning_rate": 0.4,
    "num_leaves": 8,
}
TREE_ROWS = 250_000  # At most, of both samples. What needs more is better left to a network.
TREE_CHI2 = 10.0  # The held-out χ² that keeps them: three standard deviations.
# Prices come in pairs, for the common part and for the difference. An error in the common part
# mostly cancels between the samples, so ten times as much or more is tolerated there.
TREE_PRICE = (2e-5, 2e-6)  # The share of the residual variance that one tree must explain.
# Growth stops after so many trees in a row that do not help. A product that shows in no single
# input is found only once some tree has split on its inputs by chance.
PATIENCE = (3, 10)

# Step 4: refinement

LEVEL_GAP = 0.02  # A default level further than this from any of the user's is fitted as well.
SMOOTHING = 0.2  # The pinball's bandwidth in normal scores, about the spacing of the levels.
SLOPE_REACH = 0.2  # A density is read from the quantiles this far to each side, for that reason.
MIN_SLOPE = 0.1  # On a point mass the density is infinite, and would take all of the loss's weight.
MIN_DENSITY = 0.5  # Of the first estimate, so that a step is at most twice the first one's length.
WAVES = 21  # Modes in all, as many as the default levels.
WAVE_REACH = 2.4  # The normal score at which waves end, just beyond the outermost default level.
SHAPES = 10  # Modes that may depend on the inputs. Two peaks and a moving valley need this many.
# On a grid, the distribution has a corner between any two steps, which moves with the inputs.
GRID_SMOOTHING = 0.05  # A wider band would round those corners, which decide each step's share,
GRID_SHAPES = WAVES - 2  # and it takes every wave to follow them.
LOOKAHEAD = 3  # Modes tried beyond the last that varies, since symmetry can leave one out.
REFINED = 1e-4  # χ² per row, or a move of 0.01 widths.
SMALL_STEP = 10  # Up to this many times that, a step changes little of what is left to find.
ARMIJO = 0.3  # A step is halved unless the loss falls by this share of what it promised,
SLACK_CHI2 = 20.0  # give or take this χ², since shrinking noise away raises the loss.
HALVINGS = 3  # In all. A fit that needs more has reached the limit of the quadratic loss.

# Step 5: the network

NETWORK_PRICE = 0.005  # In log likelihood per row. A network slows mapping, so it must gain this.
NETWORK_HINT = 1000.0  # Trees that explain that share, or this χ² in all rows, call for one.
NETWORK_HELD_ROWS = 500  # Fewer held-out rows could not show such a gain.
NETWORK_WIDTHS = (32, 32, 32)  # Of its layers. Mapping pays for the square of a width.
BROAD_REACH = 6  # It reads each input through one ramp over so many widths to each side,
LOCAL_RAMPS = 8  # and through so many between the input's quantiles,
LOCAL_GAIN = 0.4  # which count for less, so that smooth functions are learnt first.
RING_RAMPS = 1.5  # Times as many go around a periodic input, which has no broad one.
SCORE_RIDGE = 0.01  # Per row, on the ramps that make an input's normal score. Less leaves ripples.
DIFFERENCE_GAIN = 0.5  # Likewise, the samples part more slowly than they move together.
MIXTURE_LINES = 6  # Enough for two peaks and two tails whose shares all change,
MIXTURE_KNOTS = 64  # each with a slope of its own between so many quantiles.
NARROW = 2.0  # A target that spreads over more than so many widths changes its slopes more slowly.
NETWORK_STUDENT = 8  # Degrees of freedom of its residuals, so that an outlier cannot drag it.
BATCH_ROWS = 512  # In a step. With fewer, the optimiser would take longer than the gradient.
NETWORK_ROUNDS = 32  # Through the rows, at most. Shower shapes gain little from more.
NETWORK_ROWS = (500_000, 40_000_000)  # The least and the most that those rounds may come to.
LEARNING_RATE = 0.01  # At first. It falls to zero along a straight line,
WARM_UP = 50  # after it has risen for so many steps.
MUON_RATE = 0.7  # That of the layers, as a share of it.
WEIGHT_DECAY = 0.02  # Of the layers' weights in a step, likewise.
RECENCY = 8  # Step t counts in the average of the weights in proportion to this power of t.
CHECKS = 24  # On the held-out rows. Training ends early if the last quarter of them
NETWORK_PROGRESS = 5e-4  # gained less than this, a tenth of the price.

# Step 6: the judge

MOST_GAIN = 10.0  # In log likelihood, from one row. More would let an outlier decide.
CLEAR_SIGMAS = 3.0  # One fit is clearly better than another if it gains so many standard errors.
FALLBACK_GAIN = 0.1  # In log likelihood per row, as if every event were off by half a width.
CANCELLING_BINS = 32  # Cancelling weights are sought in up to so many intervals of each input,
CANCELLING_ROWS = 200  # of at least so many rows, in which Σw / Σ|w| is known to 0.07.
CANCELLED_SHARE = 0.7  # They cancel where that ratio is below this share of the whole sample's.

# Step 7: export

SHAPE_PRICE = (1e-4, 1e-5)  # The mean square move of the quantiles that one shape must make.
LEAF_PRICE = (1e-6, 3e-8)  # The mean square error that one leaf must save.
EMPTY_CELL = 0.05  # Added to each cell's rows, in medians, so that sparse cells stay resolved.

# Step 7: the base

SHIFT_IN_BASE = (0.2, 0.7)  # The share of a shift that follows the width, and its prior error.
MOST_SHIFT = 1.0  # In widths. A greater one in the base would magnify the errors of the width.
NOISE_ROWS = (
    20  # A level's own noise counts in place of the usual one once so many rows measure it.
)
# The variance of a true gap between the samples' bases over that of its noise, and the odds for it.
GAP_AMPLITUDES = ((0, 1.0), (3, 0.35), (30, 0.25), (300, 0.15), (1e4, 0.15), (1e8, 0.1))
# Kinds of gap in one tail alone: the normal score at which it starts, its variance over that of the
# noise at the score `TAIL_FULL`, and its chance. They are a skew, a longer tail, and a vast gap.
TAIL_GAPS = ((0.3, 30, 0.45), (1.5, 30, 0.4), (0.3, 1000, 0.15))
TAIL_FULL = 2.3  # The 1% level.
TAIL_SMOOTHNESS = 1.5  # In normal scores. Neighbouring levels then pool their evidence for a gap.
TAIL_ODDS = (0.15, 8.0)  # For such a gap, if the samples' bulks agree and if they differ.

# Replicas

# The odds that a difference which the fit left out is real, along inputs that are known to matter
# and along others. Few things in a detector are exactly alike in data and simulation.
LEFT_OUT_ODDS = (4.0, 0.1)
ANCHOR_ROWS = 2.0  # Where no row lies, a term's error is as large as if so many did.
ERROR_LEAF_CHI2 = 0.05  # What a leaf of a random error must save. Its tables then lose a few %.
SMALL_ERROR_CHI2 = 4.0  # That of one free coefficient's difference. Each table slows a replica.
ERROR_LOST = 0.1  # Of its variance, which a table may lose to keep to the map's thresholds.
# Factors on the errors, set by the pulls of `benchmarks/uncertainty.py`.
FLEXIBLE_ERROR = 2.0  # On those of heads and leaves, since trunks and splits have errors too.
LACKING_ERROR = 1.5  # On those of the effects, where these were not enough to describe a target.
UNFOUND_CHI2 = 200.0  # What trees may lack: half of it on a tenth of the rows is `TREE_CHI2`.
LEAVES = 512  # Of boosted trees, that get errors. The time goes as their square.
# If the logarithm of a map's slope, in widths, varies by less than this, then one factor carries
# the simulation's errors over to the data's side.
EVEN_SLOPE = 0.3
FOLDED_FOREST = (32, 4096)  # A replica copies a forest of the map up to so many trees and leaves.

# SQR

SQR_DRAWS = 2  # Levels for each row and step.
SQR_SPREAD = 1.4  # Of the levels' normal scores. 1 would give uniform levels, and poor tails.
SQR_PENALTY = 2.0  # On the differences between the samples, beside the loss summed over all rows.
SQR_NO_DIFFERENCE = 0.02  # The squared size below which a head's difference counts as none.
SQR_SHAPE_GAIN = 0.25  # The shapes of the samples part slowly.
SQR_SHARE_WIDTHS = (16, 16)  # One bit for each row could not fill a larger network.
SQR_RECENCY = 4  # Step t counts in the average of the weights in proportion to this power of t.
SQR_PROGRESS = 1e-5  # A smaller gain in held-out loss is none.
SQR_PATIENCE = 200  # Steps without progress, or half as many as it took to get there if more.
SQR_DECAY = 0.02  # Of the layers' weights in a step, as a share of the learning rate.

# Scaling a map

SCALED_PROBES = 2048  # The events on which a scaled side is matched to the blend of the two sides.
SCALED_WARP_PROBES = 256  # Those of them on which its warp is.
SCALED_LEAST = 0.1  # Of the size that shrinking by the same factor again would leave.
SCALED_WEIGHT_POWER = 2  # Above strength 1, the data's weight in a sum is at most this power of it.
SCALED_RANKS = 6  # For each quantile and knot, at which a warp is read.
SCALED_WARP_VALUES = 200  # Are added to a warp, so that it can follow the blended values.
