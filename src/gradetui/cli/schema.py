"""`gradetui schema`"""

import click

from gradetui.cli.options import json_option
from gradetui.cli.output import finish
from gradetui.formats.schemas import SCHEMA_NAMES, schema
from gradetui.text import command_line


@click.command("schema")
@click.argument("name", metavar="NAME", type=click.Choice(SCHEMA_NAMES, case_sensitive=False))
@json_option
def command(name: str, as_json: bool) -> None:
    """Print the JSON Schema of a record, decision, kept-decision, rubric, judge or criteria file.

    It is JSON with or without --json.

    \b
    Example:
      gradetui schema criteria > criteria.schema.json
    """
    keep = f"{command_line('schema', name)} > {name}.schema.json"
    finish(schema(name), [], keep, as_json=True)
