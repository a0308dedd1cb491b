"""`gpu-ising analyze`."""

from pathlib import Path

import click

from gpu_ising.cli.headings import headings
from gpu_ising.cli.messages import say, show
from gpu_ising.cli.options import overwrite_option, refuse
from gpu_ising.cli.plot import figure_output


@click.command(short_help="Find peaks, crossings, Tc and exponents in stored sweeps.")
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the curves, instead.")
@click.option("--plot", metavar="FILE", help="Draw the analysis as a .png, .pdf or .svg figure.")
@overwrite_option
def analyze(results: tuple[Path, ...], as_json: bool, plot: str | None, overwrite: bool) -> None:
    """Find peaks, crossings, Tc and the exponents in the results of sweeps.

    Several files of one model are analysed together. Of an unfinished run, the finished points
    are used.
    """
    import gpu_ising as gi
    from gpu_ising.cli import findings, render
    from gpu_ising.cli.scan_headings import scan_headings
    from gpu_ising.jobs.sweep.loading import scan_of

    if plot is None:
        refuse("without --plot", overwrite=overwrite)
    figure = None if plot is None else figure_output(plot, overwrite, results)
    found = gi.analyze(results)
    if as_json:
        show(render.as_json(findings.as_record(found)))
    else:
        titles = {name: title for one in found.results for name, title in headings(one).items()}
        fuller = [title for name, title in titles.items() if title != name]
        if scan_of(found.results[0]):
            fuller = [
                title for one in found.results for title in scan_headings(one) if "," in title
            ]
        if fuller:
            show("\n".join(fuller) + "\n")
        show(findings.as_text(found.summary()))
    if figure:
        from gpu_ising import plots

        draw = plots.scaling if found.critical else plots.plot
        draw = plots.histograms if found.discontinuity else draw
        say(f"Wrote {figure.write(lambda draft: plots.save(draw(found), draft))}")
