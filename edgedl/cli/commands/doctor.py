from dataclasses import asdict

import click

from edgedl.cli import options
from edgedl.cli.output import print_json, print_table


@click.command("doctor")
@options.as_json
def command(as_json: bool) -> None:
    """Show what is installed and plugged in.

    It opens each likely port to try its permissions, which may reset a board.
    """
    from edgedl.reports.doctor import examine

    findings = list(examine())
    if as_json:
        print_json({"findings": [asdict(finding) for finding in findings]})
    else:
        rows = [(f.subject, "ok" if f.ok else "no", f.detail) for f in findings]
        print_table(("what", "state", "detail"), rows)
