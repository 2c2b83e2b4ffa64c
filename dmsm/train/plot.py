"""The learning curve."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dmsm.train.loop import Epoch, best_epoch


def plot_history(history: list[Epoch], chance: float, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss, val = figure.subplots(1, 2, sharex=True)
    loss.plot(range(1, len(history)), [epoch.loss for epoch in history[1:]], marker=".")
    loss.set(title="Training loss", xlabel="Epoch")
    loss.xaxis.set_major_locator(MaxNLocator(integer=True))
    best = best_epoch(history)
    val.plot([epoch.val for epoch in history], marker=".")
    val.plot(best, history[best].val, "o", label=f"kept: {history[best].val:.3f}")
    val.axhline(chance, linestyle=":", color="grey", label="chance")
    val.set(title="Validation MRR", xlabel="Epoch")
    val.legend(frameon=False)
    figure.savefig(path, dpi=110)
