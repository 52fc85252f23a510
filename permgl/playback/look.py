"""What the scatter plots, and what its colours tell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    """The default is two columns, in teal and red."""

    prediction: bool = False  # plots the shuffled feature against the model's prediction
    change: bool = False  # colours each row by the signed change in its prediction
    output: int | None = None  # of many classes or outputs; None is the one that moves most

    @property
    def reads_predictions(self) -> bool:
        """Whether only the rows whose predictions were kept can be shown."""
        return self.prediction or self.change
