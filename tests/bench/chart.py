"""The README's chart."""

from results import progress

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = {"arrayd": "#0072b2", "jax.jit": "#e69f00", "PyTorch": "#999999"}
MEAN = "geometric mean"


def draw(speeds, means, machine, path):
    """`speeds` has each contender's speed over NumPy's for each workload."""
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        progress("matplotlib is missing, so there is no chart")
        return

    rows = [MEAN, *sorted(speeds["arrayd"], key=speeds["arrayd"].get, reverse=True)]
    labels = [label for label in COLOURS if label in speeds]
    height = 0.84 / len(labels)
    # Its own white ground keeps it readable on a dark page.
    figure = Figure((8, 1.3 + 0.15 * len(rows) * len(labels)), layout="constrained", facecolor="w")
    axes = figure.subplots()
    for place, label in enumerate(labels):
        own = speeds[label] | ({MEAN: means[label]} if means[label] else {})
        shift = (place - (len(labels) - 1) / 2) * height
        # Bars start at NumPy's speed, so that a loss points left.
        bars = axes.barh(
            [rows.index(name) + shift for name in own],
            [speed - 1 for speed in own.values()],
            height,
            left=1,
            color=COLOURS[label],
            label=label,
        )
        texts = [f"{speed:.2g}x" if speed < 1 else f"{speed:.1f}x" for speed in own.values()]
        axes.bar_label(bars, texts, padding=2, fontsize=8)

    axes.set_xscale("log", base=2)
    axes.use_sticky_edges = False
    axes.margins(x=0.08)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel(machine, fontsize=9, color="#555555")
    axes.set_yticks(range(len(rows)), rows)
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axhspan(-0.5, 0.5, color="#eeeeee", zorder=0)
    axes.axvline(1, color="k", linewidth=0.8)
    axes.tick_params(left=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    figure.suptitle("Speed as a multiple of NumPy's", fontweight="bold")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(labels), frameon=False)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "arrayd"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    progress(f"wrote {path}")
