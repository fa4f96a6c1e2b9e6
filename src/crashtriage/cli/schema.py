from pathlib import Path

import click


@click.command()
def schema() -> None:
    """Print the JSON Schema of every JSON output."""
    click.echo((Path(__file__).parents[1] / "output" / "schema.json").read_text("utf-8"), nl=False)
