"""The commands. Each file declares one, beside the function that runs it."""

from polars_fair.cli.commands import (
    audit,
    check,
    choose_thresholds,
    compare_models,
    counts,
    demo,
    heterogeneity,
    link,
    performance,
    report,
    scores,
    subgroups,
    trend,
)

# In the order of the help.
_MODULES = (
    *(audit, counts, scores, check, report, demo, compare_models, choose_thresholds, trend),
    *(performance, subgroups, heterogeneity, link),
)
COMMANDS = {module.COMMAND.name: module.COMMAND for module in _MODULES}
