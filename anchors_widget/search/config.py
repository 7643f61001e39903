"""The tuning numbers that several modules share. Any other stands in the module that uses it."""

DEFAULT_THRESHOLD = 0.95
# The grid thresholds, at which rules are searched for, and each one's share of the error rate
# alpha. The default gets the most, because a smaller share needs more samples.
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
FIRST_TEST_ALPHA_SHARE = 0.65  # of a rule's alpha; its second interim test gets the rest
LAST_RESORT_ALPHA = 0.1  # ranking by a lower bound keeps a lucky small sample from winning
READABLE_CONDITIONS = 12
CONDITION_PENALTY = 0.18  # in log coverage, so a condition must buy a fifth more coverage
REPLACEMENTS = 128  # values for each condition; a power of 2, so that odd strides visit them all
WARM_FIT_STEPS = 2  # Newton steps, when the surrogate starts from earlier weights
