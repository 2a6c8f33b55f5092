from pathlib import Path

import click

from edgedl.cli import options
from edgedl.cli.case_options import case_options, plan_from_files
from edgedl.cli.output import print_json, say
from edgedl.errors import InputError


@click.command("vectors")
@click.argument("model_path", metavar="[MODEL]", type=options.PATH, required=False)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    help="An .edl file for verify --vectors, or a .h file for your own tests.",
)
@case_options
@options.target
@options.table_roles
@options.plugins
@options.as_json
def command(
    model_path: Path | None,
    output: Path,
    data: Path | None,
    samples: int | None,
    seed: int,
    only: str | None,
    target: str | None,
    columns: list[str] | None,
    label: str | None,
    plugins: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Write test vectors from the NumPy reference.

    They are for MODEL's layers, or without one, for every tensor method and operator.
    """
    from edgedl.files.disk import check_output, write_bytes
    from edgedl.verifier import vector_file
    from edgedl.verifier.vector_header import c_header

    check_output(output, [model_path, data, *plugins])
    if model_path and only:
        raise InputError("a model's vectors hold all its layers: give --only to verify instead")
    plan = plan_from_files(
        model_path, data, columns, label, plugins, target, samples=samples, seed=seed, only=only
    )
    if output.suffix.lower() in (".h", ".hpp"):
        write_bytes(output, c_header(output.stem, plan.cases).encode())
    else:
        vector_file.save(output, plan.cases)
    if as_json:
        print_json({"output": str(output), "cases": len(plan.cases), "seed": plan.seed})
        return
    subject = f"vectors for {model_path}" if model_path else f"{len(plan.cases):,} cases"
    drawn = "" if plan.seed is None else f", seed {plan.seed}"
    say("\n".join([*plan.notes, f"Wrote {subject} to {output}{drawn}."]))
