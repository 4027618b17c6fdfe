"""What the commands that run a script share: asking for approval, and stopping the script when we are stopped."""

import signal
import threading
from functools import partial

import click

from holdsup.cli.output import printable


def ask_to_run(command_lines: list[str]) -> bool:
    """Show a record's commands, and ask whether they may run."""
    click.echo("The record asks to run this, from its own folder:", err=True)
    for line in command_lines:
        click.echo(f"  {printable(line)}", err=True)
    try:
        return click.confirm("It can do whatever you can. Run it?", err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def interrupt_on_termination() -> None:
    """Treat being terminated as Ctrl-C until the command ends, so that its scripts are stopped too."""
    if threading.current_thread() is not threading.main_thread():
        return
    context = click.get_current_context()
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(number, signal.default_int_handler)
            context.call_on_close(partial(signal.signal, number, signal.SIG_DFL))
