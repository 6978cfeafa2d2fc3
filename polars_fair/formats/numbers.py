"""How an interval and a p-value are written, in messages, terminals and pages alike."""

from collections.abc import Callable


def interval(
    low: float | None, high: float | None, show: Callable[[float], str], *, compact: bool = False
) -> str:
    """An interval as text, such as `0.25 to 0.31`. It is empty unless both limits are known.

    The compact form, such as `[0.25,0.31]`, has no space at which a narrow column could break it.
    """
    if low is None or high is None:
        return ""
    return f"[{show(low)},{show(high)}]" if compact else f"{show(low)} to {show(high)}"


def with_interval(value: str, limits: str) -> str:
    """A value, followed by its `interval` in brackets if it has one."""
    return f"{value} ({limits})" if limits else value


def p_value(p: float) -> str:
    """A p-value to three decimals, or `<0.001`."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
