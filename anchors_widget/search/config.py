"""Every tuning number of the search.

They trade coverage, rule length and time against each other. The promise rests only on the shares
of alpha adding up to at most 1. Read each as `config.NAME` where it is used, so that a test or an
ablation can patch it. The *allowed* flip rate is 1 - threshold, and objectives are in log coverage.
"""

import numpy as np

# --- The path (stops.py) ---

DEFAULT_THRESHOLD = 0.95  # the default threshold, which thus costs one search
# Every stop, and its share of alpha. The root gets most, as a smaller share needs more samples.
GRID_ALPHA_SHARES = {
    0.5: 0.01,
    0.7: 0.02,
    0.8: 0.03,
    0.85: 0.03,
    0.9: 0.09,
    0.95: 0.7,
    0.97: 0.04,
    0.99: 0.06,
    0.995: 0.01,
    0.999: 0.01,
}
MIN_BROADENING = 1.03  # another rule must cover this much more to be worth a test, and the change
READABLE_CONDITIONS = 12

# --- Sample sizes (plan.py) ---

# In flips expected at the allowed rate, since flips are what tell rules apart.
RACE_FLIPS = 38
CERTIFY_FLIPS = 100
LATER_RACE_FLIPS = 18  # away from the root, the surrogate has earlier stops' samples too
LATER_CERTIFY_FLIPS = 56
TEST_BATCH_FLIPS = 30
MIN_TABLE_TEST_BATCH = 2000  # a table's model costs more by the call than by the sample
MEASURE_FLIPS = 20
MAX_SIZING_RATE = 0.07  # a loose threshold still gets the samples of this flip rate
MIN_MEASURE_SAMPLES = 1200  # the reported precision is then good to about a point
STEP_SAMPLES = 160  # the precision after each condition is only an illustration
MAX_STEPS_SAMPLED = 20  # a longer ladder shares the samples of this many steps
STEPS_RESERVED = 5  # of the ladder, whose samples are set aside before the search
LATE_MEASURE_SHARE = 0.25  # of the usual samples, once max_seconds is up
EXAMPLE_SAMPLES = 128  # made-up inputs that are scored, to choose a rule's examples from
MIXTURES = 2048  # of rows, which teach the surrogate at set-up what single features do
SEARCHED_ROWS = 4096  # real rows that rules are compared on
FINGERPRINT_SAMPLES = 128  # enough to notice a refitted model
# The surrogate needs more samples for more features, up to a limit.
INITIAL_SAMPLES = 300
INITIAL_SAMPLES_PER_FEATURE = 8
MAX_EXTRA_INITIAL_SAMPLES = 1700
# The most of `max_samples` that a stage takes at once, so that the search still reaches its test.
INITIAL_MAX_SHARE = 1 / 7
RACE_MAX_SHARE = 1 / 9
CERTIFY_MAX_SHARE = 1 / 3
MEASURE_MAX_SHARE = 1 / 6
STEP_MAX_SHARE = 1 / 60
EXAMPLE_MAX_SHARE = 1 / 30
FINGERPRINT_MAX_SHARE = 1 / 30
TARGET_RATE_Z = (
    1.5  # standard errors under the rate that just passes, so that a proposed rule likely does
)
MIN_TARGET_RATE = 0.2  # of the allowed rate: a tiny test must not demand a flawless rule

# --- Certifying (certify.py) ---

FIRST_ALPHA_SHARES = (0.7, 0.15)  # most searches end with the first or second rule tested
FIRST_TEST_ALPHA_SHARE = 0.65  # of a rule's alpha; the second look gets the rest
SECOND_TEST_SIZE = 2 / 3  # of the largest first look; it only has to settle a near miss
# A first look is the smallest of a few sizes that has this power.
CERTIFY_POWER = 0.9
TEST_SIZES = 8
# Chances of passing under which more samples are wasted.
MIN_CHANCE_FOR_SECOND_TEST = 0.45
MIN_CHANCE_FOR_NEXT_BATCH = 0.3
NEXT_BATCH_OPTIMISM_Z = 1.0  # an unlucky start should not end a test
# The flip rate that sizes a test errs high, as the leader was picked for looking good.
GUESS_INFLATION = 1.15
MIN_GUESS = 1 / 100  # of the allowed rate

# --- Rechecking a stored anchor (tabular/recheck.py) ---

RECHECK_FLIPS = (100, 400, 2000)  # expected at the allowed rate, in each further look
MAX_RECHECK_SAMPLES = 100_000  # in one look

# --- Racing (race.py) ---

RACE_ALPHA = 0.02  # of ruling out a good rule; no part of the promise
RACE_MEMORY = 12  # raced rules that the proposer scores again; older ones are stale
# The surrogate's flip rate is a prior that weighs as much as this many flips. A tiny rate would
# then outweigh any sample, so it counts as at least a share of the allowed one.
PRIOR_FLIPS = 12.0
MIN_PRIOR_RATE = 0.5
PRIOR_ROUND_DIVISOR = 3  # the prior never weighs less than a round's samples over this
SECOND_TEST_Z = 0.35  # how much easier a test is for having a second look
MIN_CHANCE_TO_CERTIFY = 0.25  # a test spends alpha, so a long shot is raced instead
CHANCE_WEIGHT = 0.45  # objective given up for each unit of log chance of passing

# --- Rounds under the perturbed sampler (perturbed.py) ---

MAX_ROUNDS = 12  # bounds the model calls on a row that has no good rule
MAX_LATER_ROUNDS = 4  # at the other stops, which start from a fitted surrogate
SHORT_ROUNDS = 3  # for the best readable rule, where only a long one would pass
TIGHTEST_FROM_ROUND = 6  # by now the last resort may be needed, and it needs samples
MAX_UNCONDITIONAL_RATE = 0.9  # of the allowed rate; above it, testing no rule wastes alpha
# Certifying waits, for so many rounds at most, while each raises the objective by this much.
PATIENT_ROUNDS = 6
MIN_ROUND_GAIN = 0.28
# The beam hedges against a surrogate that errs either way: (multiple of the aim, share of samples).
BEAM = ((1.0, 0.5), (1.7, 0.2), (0.55, 0.15))
# Rules with a condition dropped are raced too, as the surrogate may imagine an effect.
SHORTER_SHARE = 0.25
MAX_SHORTER = 6
TIGHTEST_SHARE = 0.25
TARGET_RATE_AFTER_NO_LEADER = 0.5  # every rule proposed was ruled out, so the aim is too high
SQUEEZED_SHARE = 1 / 3  # of a vetoed rule's real rows: tighter cuts that leave fewer mend nothing
NARROWING_ALPHA = 0.001  # the best of many ways to narrow a vetoed rule looks good by chance
LAST_RESORT_ALPHA = 0.1  # ranking by a lower bound keeps a lucky small sample from winning

# --- Checking a rule (explain/rule_checks.py, tabular/bound_probe.py) ---

# Pairs of samples that differ in one feature. A needed feature changes the label in many.
RACE_PAIRS = 12
TEST_PAIRS = 48  # the last chance, before its condition is dropped
OBSERVED_PAIRS = 128  # real rows lie further from the boundary
# Of each batch, the samples that pairs are made from.
PAIRED_FLIPS, PAIRED_HOLDS = 256, 64
PAIRED_BATCHES = 6
OBSERVED_SEARCHES = 3  # each without the features that the last wrongly named
BOUND_CONTEXTS = 5  # samples in which each bound is tried; a step shows in all of them
MIN_BOUND_WITNESSES = 3  # fewer could be a slope, on which any bound is as good

# --- Swap moves (swap.py, perturbed.py) ---

MIN_CONDITIONS_TO_SWAP = 4  # a shorter rule has little to gain
MAX_SWAPS = 2  # each costs a model call and a round
SWAP_RACE_SHARE = 0.5  # of a round: it only has to show that the rule nearly holds
SWAP_MAX_RATE = 3  # times the allowed rate; moving its cuts can mend such a rule
# Evidence for replacing each condition and all of them. It is lax, because the result is raced.
SWAP_CONDITION_Z = 1.8
SWAP_TOTAL_Z = 3.7
SWAP_MAX_STRAY = 0.1  # the share of flips that may speak against a swap

# --- The observed sampler (observed.py) ---

SEARCH_SHARE = 0.4  # of the rows; the test needs more of them than the search does
LABELLING_SHARE = 0.75  # of max_samples, for more real rows; the checks need the rest
MAX_SEARCH_ROWS = 6144
FEW_HELD_OUT_ROWS = 3000  # with fewer, passing the test inflates a precision enough to say so
# A model that memorises its training rows flips on rows mixed from them, and not on them.
MIXED_SAMPLES = 800
MIXED_ALPHA = 0.005  # of a false alarm, where the mixed rows are as good as real
MIN_MIXED_RATIO = 2  # of the two flip rates
MIN_MIXED_RATE = 0.6  # of the allowed rate: mixed rows show about two thirds of the flips
OBSERVED_MARGINS_Z = (3.2, 2.2, 1.3, 0.5)  # one finalist each, the safest first
OBSERVED_WARM_UP_Z = (2.2, 2.2)  # one round each, to refit the surrogate near a plausible rule
OBSERVED_FIRST_FIT_STEPS = 4  # Newton steps from zero weights
OBSERVED_SEARCH_STEPS = 5  # for each finalist, which starts from the one before
OBSERVED_PRIOR_FLIPS = 0.1  # and as many holds, so that a rule with no flip still has an error
OBSERVED_FEW_ROWS_WEIGHT = 0.6  # steers away from rules that leave a test barely enough rows
# A rule that is fitted to some rows meets a few flips among new ones, and meets them at its edge.
# They are spread over the least sure of the rows that hold.
UNSEEN_FLIPS = 3.0
MAX_FLIPS_PER_DOUBTFUL_ROW = 0.5
DOUBTFUL_SHARE_RANGE = (0.1, 0.4)
UNDOUBTED_MARGIN = 1.3  # times the rows that a test needs are left undoubted
# A poor result may hide an interaction, so the search restarts from the rows near the instance.
RESTART_OBJECTIVE = -3.5  # that of a rule which covers a few percent of the rows
RESTART_NEAR_SHARE = 0.15
RESTART_FAR_WEIGHT = 0.01
RESTART_LABEL_DISTANCE = 0.5  # between two labels; ordered bins are up to 1 apart
RESTART_FLIP_RATE = 0.15  # loose, as the first rule only has to find the region
RESTART_SEARCH_STEPS = 4

# --- The realistic sampler (proposer/pool_proposer.py, tabular/pool.py) ---

POOL_SAMPLES = 32_768  # labelled once for an explainer
POOL_SHARE = 0.3  # of max_samples, where set-up did not label them
POOL_HOLDS, POOL_FLIPS = 5000, 5000  # kept for one label
# A flip is kept with this multiple of the chance that the surrogate gives it to hold.
NEAR_FLIP_ODDS = 20
FAR_FLIP_SHARE = 0.03
POOL_FAR_STRIDE = 6
POOL_REAL_ROWS = 2048  # they only foresee a veto
POOL_SHORTER_SHARE = 1.1  # samples just outside the leader show where it can grow
POOL_CONDITION_PENALTY = 0.3  # correlated features offer many conditions that buy a little
POOL_PRIOR_FLIPS = 0.5
POOL_Z = 0.8
POOL_DOUBT = 0.1
POOL_LEAST_CHANCE = 1e-9  # of a rule that only the explained row's own value meets

# --- Words and patches (proposer/parts_proposer.py, proposer/margin_fit.py) ---

MAX_READABLE_PARTS = 40  # of a long text; a reader takes in more words than conditions
MAX_PARTS_TRIED = 400  # bounds the work on a text of thousands of words
# Among few parts, one more buys much precision, and so spares most of a test's samples.
MANY_PARTS, MIN_SAMPLE_FRACTION = 100, 0.38
# A longer rule is made of weak parts, and it takes more samples to tell those from idle ones.
LONG_RULE_PARTS = 8
EXTRA_SAMPLES_PER_PART, MAX_EXTRA_SAMPLES = 6, 2200
EXTRA_MAX_SHARE = 1 / 4  # of max_samples
MAX_SHORTER_PARTS = 2  # only the weakest parts are worth trying to drop
PARTS_SLACK = 1.1  # where no length is precise enough, the shortest that is nearly the best
PART_PENALTY = 0.87  # half the coverage, and a condition more
# A rule that real texts speak against gets up to this many more parts, if they are strong ones.
REFUTED_PARTS = 3.5
STRONG_PART = 0.25  # of the strongest part's effect
MIN_MARGIN_MOVE = 1e-3  # of the margin; less may be rounding
PART_VARIANCE = 1 / 4  # of whether a free part is kept
PROBIT_TO_LOGIT = 1.7
MARGIN_FIT_PASSES = 3
MARGIN_FIT_STEPS = 25  # of LSQR; the parts are drawn independently, so it converges at once
IDLE_PART_VARIANCE = 0.3  # of the mean, for a part that has shown no effect
# So that an exact fit, or one with more parts than samples, still has some noise.
MIN_NOISE, MIN_FREE_SHARE = 0.003, 0.2

# --- Proposing (proposer/proposer.py) ---

# The first round starts from nothing. Later ones only adjust, so they do less.
FIRST_NEW_GROUPS = 12
LATER_NEW_GROUPS = 6
FIRST_SEARCH_STEPS = 6
LATER_SEARCH_STEPS = 3
MIN_FEATURE_GAIN = 0.08  # in log odds of a flip; less would not pay for a condition
MIN_FEATURES = 2  # tried whatever their gain, as a flat surrogate may hide an interaction
# The surrogate matters only near the leader, so samples far from it weigh less.
FAR_SAMPLE_WEIGHT = 0.1
MAX_SAMPLES_KEPT = 6000  # from one round, which bounds the cost of a refit
# Each round tries other cuts; steps of the golden ratio spread them most evenly.
FIRST_PHASE = 0.3
PHASE_STEP = 0.618
# The real rows' flip rate is discounted, so that only a likely veto holds a rule back.
REAL_FLIPS_Z = 1.5
REAL_FLIPS_WEIGHT = 0.7
# Rules far over the allowed rate say little of the surrogate's bias near it, so they fade out.
CALIBRATION_MAX_RATE = 2  # times the allowed rate
CALIBRATION_FADE_POWER = 4
CALIBRATION_PRIOR_FLIPS = 3  # so that a stray flip does not swing it
ORDERING_SAMPLES = 512  # ordering a rule's conditions needs only rough precisions

# --- Scoring candidates (proposer/scorer.py) ---

REPLACEMENTS = 128  # replacement values for each condition; a power of 2, so odd strides visit all
REPLACEMENT_OFFSET = 7  # between feature groups, so that they do not start at the same donor
# Base samples come in blocks of DONORS. A rarer flip needs more of them.
SCORER_FLIPS_PER_REPLACEMENT = 0.4
SCORER_BLOCKS_RANGE = (8, 48)
# A narrow rule needs more rows before its coverage can be told from its rivals'.
NARROW_COVERAGE = 0.15
NARROW_ROWS_MULTIPLE = 3
MIN_CONDITION_SHARE = 1e-5  # of the data: a condition that no row meets still ranks
MAX_LOG_ODDS = 35  # the product of two such odds fits a float32

# --- The objective and the local search (proposer/local_search.py) ---

CONDITION_PENALTY = 0.18  # a condition must buy a fifth more coverage
# By the number of conditions: each from the sixth to the tenth costs that much more.
LENGTH_PENALTIES = 0.14 * np.arange(-5, 6).clip(0)
# Above 1, rows on which the model mostly flips lower the objective even while the threshold has
# room for them. That is what puts a cut on the model's own boundary and not just past it.
PRECISION_POWER = 1.5
# Past either of these flip rates, the penalty for excess takes over from the precision term.
PRECISION_MAX_MULTIPLE = 2  # of the allowed rate
PRECISION_MAX_RATE = 0.5
EXCESS_PENALTY = 3.0  # for each unit of log odds above the allowed rate
# Low objectives are compressed, so that no rule within the rate loses to one far above it.
OBJECTIVE_KNEE = -9
OBJECTIVE_COMPRESSION = 20
MIN_STEP_GAIN = 0.005  # less is within the scorer's noise
# No single move gets out of a local optimum, so several are combined at each price of a flip.
LAGRANGE_MULTIPLIERS = np.geomspace(0.08, 6, 9)  # of objective for log odds of a flip
MOVES_AT_ONCE = np.array([2, 3, 5, 8])
# Pairs of moves grow quadratically, so only moves that nearly pay are paired, and few are scored.
MAX_PAIRED_SHORTFALL = 0.08
MAX_PAIRED_MOVES = 96
MAX_PAIRS = 12

# --- Conditions on one feature (proposer/conditions.py) ---

# Shares of the data that a condition might leave out; finer near 0, where coverage is cheap.
LEFT_OUT_SHARES = np.array(
    [0, 0.015, 0.045, 0.09, 0.15, 0.23, 0.33, 0.45, 0.58, 0.71, 0.83, 0.93, 1]
)
LEVEL_FRACTIONS = np.array([0.2, 0.5, 0.8])  # of the weights' range; they find a step in a tail
LEVEL_MARGIN = 1e-3  # above a bin's weight, so that the bin itself is left out
MAX_BIN_LOSS = 3.0  # in log odds: a bin cannot do worse than flip every time
EMPTY_BIN_MASS = 1e-4  # so that the weight of a bin with no rows still counts
PADDING_WEIGHT = 300.0  # sorts past any real weight, and its exp is finite
# A reader takes in a short list, and a rare label or "or is missing" only clutters it.
MAX_LISTED_LABELS = 4
MIN_LABEL_SHARE = 0.004
MIN_LABEL_LOSS = 0.0004
MIN_MISSING_SHARE = 0.02
MIN_SECOND_BOUND_GAIN = 0.05  # of the run's own gain; less is noise in the weights
# What they ask of a reader, in conditions.
SECOND_BOUND_COMPLEXITY = 0.35
EXTRA_LABEL_COMPLEXITY = 0.12
CUT_DISTANCE_PENALTY = 10  # in roundness, per share of the data: keeps a cut near the instance

# --- The surrogate (proposer/surrogate.py, proposer/initial_fit.py) ---

# The prior variance of a change in the weights: (for a feature with no effect so far, per unit of
# the variance of its effect, per squared step that is already there). A fit around one instance
# has few samples, and so is the stiffer.
GLOBAL_VARIANCE = (0.3, 4.0, 1.5)
LOCAL_VARIANCE = (0.4, 0.5, 0.6)
EXPECTED_ACTIVE_FEATURES = 12  # with more features than this, most do nothing
WALK_VARIANCE = 3  # the weights of ordered bins are a random walk, this free from end to end
ORDERED_RIDGE = 0.1  # weak: it only pins the level of that walk
INTERCEPT_VARIANCE = 25.0  # nearly flat, yet finite when no sample flips
# Newton steps. A warm start needs few.
BACKGROUND_FIT_STEPS = 9  # once for an explainer, so it can afford to converge
COLD_FIT_STEPS = 6
WARM_FIT_STEPS = 2
MIN_CURVATURE = 0.05  # of a sample's error, so that a confident mistake cannot blow up a step
# A step is halved until the slope at its end has turned back by less than a share of its start.
MAX_OVERSHOOT = 0.4
MIN_STEP_LENGTH = 0.02
# Conjugate gradients: the preconditioner is so good that a few iterations do.
CG_ITERATIONS = 5
CG_TOLERANCE = 1e-6
# Refitting the scale and the intercept of weights that were learnt before the instance was seen.
RESCALE_RIDGE = (4.0, 0.1)  # the scale should stay near 1; the intercept may move
RESCALE_STEPS = 6
MAX_PRIOR_SCALE = 1.5  # separable samples would inflate it without end
MIN_CENTRED_WEIGHT = -8  # so that one extreme bin does not decide a feature's rank

# --- Describing flips (contrast.py) ---

CONTRAST_MIN_SAMPLES = 8  # flips, and holds; fewer show no pattern
# A condition is reported if most flips meet it and far fewer holds do.
CONTRAST_MIN_FLIP_SHARE = 0.6
CONTRAST_MIN_GAP = 0.3
CONTRAST_Z = 5.0  # thousands of cuts are compared, so the gap must be far beyond chance

# --- The submodular pick (submodular_pick.py) ---

# In rows covered rightly: a wrong rule misleads more than a gap does.
PICK_WRONG_ROW_COSTS = np.geomspace(2, 8, 13).tolist()
PICK_FLIP_SHARE = 0.85  # of the allowed rate, so that new rows too stay within it
# A further rule must add this share of the rows of its class, and so many rows.
PICK_LEAST_SHARE, PICK_LEAST_ROWS = 0.01, 5
PICK_SWAP_PASSES = 3  # swaps mend a greedy choice, and soon run out
