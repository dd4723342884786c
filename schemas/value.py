"""The base of every typed value that sonoset reads from a file."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Value(BaseModel):
    """Frozen, and strict about its keys, so that a typing mistake is never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def explain(error: ValidationError) -> str:
    """Say in one line which keys are wrong, and why."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in problem["loc"])
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"unknown key '{key}'")
        else:
            problems.append(f"{key}: {reason}" if key else reason)
    return "; ".join(problems)
