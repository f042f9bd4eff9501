"""The `ogive` command."""


def main() -> None:
    """Run the command line, and exit with its status."""
    from ogive.cli.commands import app

    app(prog_name="ogive")
