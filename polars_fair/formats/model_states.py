"""How a model does overall, as the codes that `gate_model` holds.

A model that predicts nothing has no gap between groups, and must not pass a gate because of that.
"""

import polars as pl

USEFUL = "useful"
# There are too few patients to be sure. The estimate is that of a useful model if UNPROVEN, and is
# not if TOO_FEW.
UNPROVEN, TOO_FEW = "unproven", "too_few"
USELESS, REVERSED, WEAK_STRATUM = "useless", "reversed", "weak_stratum"
FLAGS_NOBODY, FLAGS_EVERYBODY, FLAGS_NEARLY_ALL = "nobody", "everybody", "nearly_everybody"
# Nobody or everybody is flagged, in a stratum so small that chance could explain it.
SMALL_NOBODY, SMALL_EVERYBODY = "small_nobody", "small_everybody"
# For trends: the model has lost half of the skill that it had in the baseline.
WEAKER = "weaker"

UNANIMOUS = (FLAGS_NOBODY, FLAGS_EVERYBODY)
UNANIMOUS_BY_CHANCE = (SMALL_NOBODY, SMALL_EVERYBODY)
# No row passes in these states, whatever is allowed.
BROKEN = (*UNANIMOUS, FLAGS_NEARLY_ALL, USELESS, REVERSED, WEAK_STRATUM)

_UNSURE = "too few patients to show that the {who} does better than chance"
_SENTENCES = {
    UNPROVEN: _UNSURE,
    TOO_FEW: _UNSURE,
    USELESS: "the {who} does little or no better than chance",
    REVERSED: "the {who} is reversed: it ranks patients without the outcome above those with it",
    WEAK_STRATUM: "the {who} does less than half as well in this stratum as in the others",
    WEAKER: "the {who} does less than half as well as in the baseline",
    FLAGS_NOBODY: "the {who} flags nobody",
    FLAGS_EVERYBODY: "the {who} flags everybody",
    FLAGS_NEARLY_ALL: "the {who} flags nearly everybody",
    SMALL_NOBODY: "nobody is flagged in this small stratum",
    SMALL_EVERYBODY: "everybody is flagged in this small stratum",
}
_ADVICE = {
    **dict.fromkeys((*UNANIMOUS, FLAGS_NEARLY_ALL), "Is the threshold on the scale of the scores?"),
    USELESS: "Check the threshold, and that each score is on its own patient's row.",
    REVERSED: "Does a higher score mean the outcome, and is the outcome coded the right way round?",
    WEAK_STRATUM: "Check the scores and the outcomes there.",
    WEAKER: "Check the scores and the outcomes.",
}


def in_words(state: str, who: str = "model") -> str:
    """A state other than `USEFUL`, as part of a sentence."""
    return _SENTENCES[state].format(who=who)


def advice(state: str) -> str:
    """What to look into when a model is `WEAKER`, or in one of the `BROKEN` states."""
    return _ADVICE[state]


def state_note(
    state: pl.Expr, among: tuple[str, ...] = (*UNANIMOUS, *UNANIMOUS_BY_CHANCE), who: str = "model"
) -> pl.Expr:
    """Each state in words, or null for a state that is not listed in `among`."""
    sentences = {code: in_words(code, who) for code in among}
    return state.replace_strict(sentences, default=None, return_dtype=pl.String)
