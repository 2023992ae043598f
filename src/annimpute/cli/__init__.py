"""The command line. Each command is the module of its name here, with `add_arguments` and `run_command`."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stderr
from io import StringIO
from typing import Any, NamedTuple, NoReturn

import annimpute
from annimpute._core.messages import use_interface
from annimpute._core.warnings import capture_warnings
from annimpute._interfaces import COMMANDS


class CommandResult(NamedTuple):
    """A command's result, as text for the terminal and as fields for `--json`."""

    text: str
    fields: dict[str, Any]


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"annimpute: error: {message} (see '{self.prog} --help')\n")


def _build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _ArgumentParser(prog="annimpute", description=annimpute.__doc__, allow_abbrev=False)
    parser.epilog = "Try: annimpute analyze example -o results"
    parser.add_argument("--version", action="version", version=f"annimpute {annimpute.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, operation in COMMANDS.items():
        command = subparsers.add_parser(name, help=operation.summary, allow_abbrev=False)
        command.description = f"{operation.summary[0].upper()}{operation.summary[1:]}."
        if name in argv[:1]:  # Only the chosen command is imported, so that --help is fast.
            module = importlib.import_module(f"annimpute.cli.{name.replace('-', '_')}")
            command.set_defaults(run=module.run_command, excluded_options=operation.cli_excluded_options)
            module.add_arguments(command, argv)
            messages = command.add_argument_group("messages").add_mutually_exclusive_group()
            messages.add_argument("-q", "--quiet", action="store_true", help="print errors only")
            messages.add_argument("--json", action="store_true", help="print the summary as JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 on a failure, 2 on a usage error and 130 on Ctrl-C."""
    argv = sys.argv[1:] if argv is None else argv
    args = _build_parser(argv).parse_args(argv)
    try:
        with (
            use_interface("shell"),
            capture_warnings() as warnings,
            redirect_stderr(StringIO()) if args.quiet else nullcontext(),
        ):
            result: CommandResult = args.run(args)
    except KeyboardInterrupt:
        print("annimpute: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        print(f"annimpute: error: {' '.join(str(error).split()) or type(error).__name__}", file=sys.stderr)
        return 1
    if args.json:
        from pydantic import TypeAdapter

        fields = result.fields | {"warnings": warnings}
        print(TypeAdapter(Any).dump_json(fields, indent=2, fallback=_to_json_value).decode())
    elif not args.quiet:
        for warning in warnings:
            print(f"annimpute: warning: {warning}", file=sys.stderr)
        print(result.text)
    return 0


def _to_json_value(value: Any) -> Any:
    """Convert a NumPy or pandas object to lists and numbers."""
    return value.to_dict("records") if hasattr(value, "columns") else value.tolist()
