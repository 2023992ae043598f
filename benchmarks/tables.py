"""Tables and figures of results, in the formats that the docs use."""

from pathlib import Path

from matplotlib.figure import Figure

COLORS = ("#0072B2", "#56B4E9", "#009E73", "#000000", "#D55E00", "#CC79A7", "#E69F00")


def save_figure(name, rows, x_label, y_label):
    """Write `docs/images/NAME.png`. Each of `rows` maps titles to tables, whose columns are plotted as lines."""
    figure = Figure(figsize=(11, 2.7 * len(rows)), layout="constrained")
    for subfigure, row in zip(figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
        for ax, (title, table) in zip(subfigure.subplots(1, len(row), sharey=True), row.items(), strict=True):
            for color, marker, (label, line) in zip(COLORS, "os^DvPX", table.items(), strict=False):
                ax.plot(line.index.astype(str), line, color=color, marker=marker, ms=4, label=label)
            ax.set(title=title, xlabel=x_label, ylabel=y_label)
            ax.spines[["top", "right"]].set_visible(False)
            ax.label_outer()
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    figure.savefig(Path(__file__).parents[1] / f"docs/images/{name}.png", dpi=80)


def print_table(title, table, digits=3):
    """Print the DataFrame `table` and its index as Markdown."""
    flat_table = table.reset_index()
    headers = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        for name in flat_table.columns
    ]
    cells = flat_table.map(lambda cell: f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell))
    rows = [headers, ["---"] * len(headers), *cells.replace("nan", "").to_numpy()]
    print(f"\n{title}\n", *(f"| {' | '.join(row)} |" for row in rows), sep="\n", flush=True)
