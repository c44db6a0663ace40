"""Lists the options of a trial that can be axes of a study."""

from ..models import MODELS

# These make an axis of a sweep only when they have several values. `target` and `noise` always do.
OPTIONAL_AXES = ("attributes", "keep", "pairs", "prune_attribute")
AXES = (*OPTIONAL_AXES, "target", "noise")
# The prior to which each belongs, as it is when `strengths` is not given.
PRIOR_PARTS = {
    **dict.fromkeys(["strengths_mean", "strengths_sd"], "normal:0.5,0.1"),
    **dict.fromkeys(["strengths_low", "strengths_high"], "uniform:0,1"),
}
MODEL_PARAMETERS = (*(kind.parameter for kind in MODELS.values()), "reach")
NUMBERS = ("strengths", *PRIOR_PARTS, *MODEL_PARAMETERS)
TRIAL_SCALARS = (
    *("model", *NUMBERS, "zipf", "merge", "pseudocount", "questions_sample", "epsilon", "protocol"),
    *AXES,
)
