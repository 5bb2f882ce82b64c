"""Entry point of the `riddlesmith` command. The supervisor imports it without Django."""

import gc
import io
import json
import os
import sys
from textwrap import fill

from riddlesmith import __version__
from riddlesmith.runtime.supervisor import COMMANDS_VARIABLE, supervise_commands

_PROJECT_APPS = ("riddlesmith", "riddles", "evaluation", "annotation", "crawler")


def _format_usage() -> str:
    """Return the top-level help text, which lists the project's commands with summaries."""
    import django
    from django.core.management import get_commands, load_command_class

    django.setup()
    lines = ["Usage: riddlesmith COMMAND [options]", ""]
    for name, app in sorted(get_commands().items()):
        if app in _PROJECT_APPS:
            summary = load_command_class(app, name).help
            lines.append(fill(f"  {name:<16}{summary}", 100, subsequent_indent=" " * 18))
    lines += ["", "`help COMMAND` gives its options, and `help --commands` adds Django's own."]
    return "\n".join(lines)


def main() -> None:
    """Run the management command named on the command line; the default is `up`."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "riddlesmith.settings"
    if commands := os.environ.pop(COMMANDS_VARIABLE, ""):  # `up` has restarted itself.
        sys.exit(supervise_commands(json.loads(commands)))
    from django.core.management import execute_from_command_line

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may lack Chinese.
    arguments = sys.argv[1:]
    if arguments in (["help"], ["-h"], ["--help"]):
        print(_format_usage())
        return
    if arguments[:1] in (["version"], ["--version"]):
        print(f"Riddlesmith {__version__}")
        return
    is_help_request = arguments[:1] in (["-h"], ["--help"])
    if not arguments or (arguments[0].startswith("-") and not is_help_request):
        arguments.insert(0, "up")
    execute_from_command_line(["riddlesmith", *arguments])
    gc.freeze()  # Skips the garbage collection at exit, which adds about 0.3 s to a command.
