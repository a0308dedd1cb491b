"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from gpu_ising import names
from gpu_ising.errors import InputError
from gpu_ising.moves import algorithms

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def choice(flag: str, choices: tuple[str, ...], text: str, **more: Any) -> Any:
    kind = click.Choice(choices, case_sensitive=False)
    listed = f"{text}: {', '.join(choices)}."
    return click.option(flag, type=kind, metavar="NAME", help=listed, show_default=True, **more)


def refuse(reason: str, **given: object) -> None:
    """Raise for the first of these options that was given, since it does not apply."""
    for name, value in given.items():
        if value is not None and value is not False and value != ():
            raise InputError(f"--{name.replace('_', '-')} does not apply {reason}")


model_options = together(
    choice("--lattice", names.LATTICES, "The lattice, square by default"),
    click.option("--cell", metavar="FILE", help="Or a lattice from a unit cell in a TOML file."),
    click.option("--size", metavar="LIST", help="Sides, such as 16,32,64 or 6x10,32."),
    click.option("--dimension", type=int, help="The number of axes of a hypercubic lattice."),
    click.option(
        "--offset",
        multiple=True,
        metavar="DX,DY[=J]",
        help="A bond of a custom lattice, such as 1,0 or 1,1=-0.5. Repeat it for each bond.",
    ),
    click.option(
        "--open",
        is_flag=False,
        flag_value="all",
        metavar="[AXES]",
        help="Open boundaries on every axis, or on those listed: x,z or 0,2.",
    ),
    click.option(
        "--antiperiodic",
        is_flag=False,
        flag_value="all",
        metavar="[AXES]",
        help="Reverse the couplings across the boundary of every axis, or of those listed.",
    ),
    click.option("--graph", metavar="FILE", help="Read the model from a graph file instead."),
    choice("--graph-format", names.GRAPH_FORMATS, "Its format, where that is unclear"),
    choice(
        "--convention",
        names.FILE_CONVENTIONS,
        "What its weights and fields mean, but not those of --field",
    ),
    click.option(
        "--weight",
        metavar="NAME|none",
        help="The column, attribute or array with its weights; without a header, a number from 1.",
    ),
    click.option(
        "--node-field",
        metavar="NAME|none",
        help="The attribute or array with its fields, or the column of a field file.",
    ),
    click.option("--problem", type=int, help="Which problem of an ORLIB file, from 1."),
    click.option(
        "--coupling",
        metavar="J",
        help="J, 1 by default, or one for each direction (1,0.5). It scales a graph's weights.",
    ),
    click.option(
        "--field",
        metavar="H|FILE",
        help="The h of H = -sum J s s' - sum h s: one number, or a file with one for each site.",
    ),
    click.option(
        "--disorder",
        metavar="KIND",
        help="Random couplings: pm, gaussian, or pm:P with a share P reversed. "
        "Dilution: bond:P or site:P, with a share P kept.",
    ),
    click.option("--random-field", metavar="KIND:H", help="A random field: gaussian:H or pm:H."),
    click.option("--disorder-seed", type=int, help="The seed of the disorder, 0 by default."),
)

temperature_options = together(
    click.option(
        "--temperature", metavar="LIST", help="Numbers, start:stop:count or tc: 2,2.2:2.3:11,tc."
    ),
    click.option("--beta", metavar="LIST", help="Inverse temperatures instead; 0 is allowed."),
)

backend_options = together(
    choice("--backend", names.BACKENDS, "Where to run", default="auto"),
    click.option("--threads", type=int, help="Threads of the cpu backend, by default every core."),
)

sampler_options = together(
    choice(
        "--algorithm",
        ("auto", *algorithms()),
        "The Markov chain (houdayer only in a sweep)",
        default="auto",
    ),
    click.option(
        "--start",
        metavar="NAME|FILE",
        callback=lambda _, __, text: text.lower() if str(text).lower() in names.STARTS else text,
        help=f"By default, every state that competes. Name one ({', '.join(names.STARTS)}), "
        "or add configurations from a .npy or text file.",
    ),
    click.option("--seed", type=int, help="Drawn, printed and stored if left out."),
    backend_options,
)

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace files that exist.")
