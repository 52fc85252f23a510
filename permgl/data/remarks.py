"""What the steps of loading have to tell the user."""

from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Remarks:
    """Sentences gathered on the way to a `Problem`."""

    notes: list[str] = field(default_factory=list)  # what was done to the input
    warnings: list[str] = field(default_factory=list)  # reasons to distrust the result
