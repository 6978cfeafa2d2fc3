"""How a model does overall, as the codes that `gate_model` holds.

A model that tells nothing has no gap between groups, and must not pass a gate for that.
"""

import polars as pl

USEFUL = "useful"
# Too few patients to be sure: the estimate is that of a useful model, or it is not even that.
UNPROVEN, TOO_FEW = "unproven", "too_few"
USELESS, REVERSED, WEAK_STRATUM = "useless", "reversed", "weak_stratum"
FLAGS_NOBODY, FLAGS_EVERYBODY, FLAGS_NEARLY_ALL = "nobody", "everybody", "nearly_everybody"
# The same in a stratum so small that chance could explain it.
SMALL_NOBODY, SMALL_EVERYBODY = "small_nobody", "small_everybody"
# Over time: it has lost half of the skill that it had in the baseline.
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
    """The note for a state that is `among` some, and otherwise null."""
    sentences = {own: in_words(own, who) for own in among}
    return state.replace_strict(sentences, default=None, return_dtype=pl.String)
