"""Replaces a folder of generated files whole or not at all, and keeps the user's files in it."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from edgedl.errors import InputError
from edgedl.files.disk import trying_to

_MANIFEST = ".edgedl-export"  # lists what was generated, so that only that is ever replaced


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """Builds the whole new folder aside, and then renames it into place."""
    with trying_to("write", path):
        folder = Path(os.path.realpath(path))
        home = folder if _must_stay(folder) else folder.parent
        work = home / f".{folder.name}.edgedl-partial"
        _clear(work, home)
        earlier = _earlier_files(path, files)
        try:
            copy = work / "new" / folder.relative_to(home)
            if folder.exists():
                _copy_without(folder, copy, {work, *(folder / name for name in earlier)})
            for name, content in {**files, _MANIFEST: "\n".join(sorted(files)).encode()}.items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(content)
            _move_in(work, home)
        finally:
            _clear(work, home)


def _must_stay(folder: Path) -> bool:
    """Then its entries are renamed, instead of the folder itself."""
    return folder.is_dir() and (
        Path.cwd().is_relative_to(folder)
        or os.path.ismount(folder)
        or not os.access(folder.parent, os.W_OK)
    )


def _earlier_files(folder: Path, files: Collection[str]) -> set[str]:
    manifest = folder / _MANIFEST
    earlier = set(manifest.read_text("utf-8").splitlines()) if manifest.exists() else set()
    if not earlier and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files: export to a new or empty folder")
    for name in files:
        if name not in earlier and os.path.lexists(folder / name):
            raise InputError(f"the export would replace {folder / name}, which is not its own")
    return {*earlier, _MANIFEST}


def _copy_without(folder: Path, copy: Path, left_out: Collection[Path]) -> None:
    """Also leaves out the folders that this empties."""
    copy.mkdir(parents=True)
    entries = list(folder.iterdir())
    for entry in entries:
        if entry in left_out:
            continue
        if entry.is_dir() and not entry.is_symlink():
            _copy_without(entry, copy / entry.name, left_out)
        else:
            shutil.copy2(entry, copy / entry.name, follow_symlinks=False)
    if entries and not any(copy.iterdir()):
        copy.rmdir()
    else:
        shutil.copymode(folder, copy)


def _move_in(work: Path, home: Path) -> None:
    """Swaps the entries of work/new for their namesakes in `home`, and undoes that if it fails."""
    (work / "old").mkdir()
    moves = []
    for entry in sorted((work / "new").iterdir()):
        if os.path.lexists(place := home / entry.name):
            moves.append((place, work / "old" / entry.name))
        moves.append((entry, place))
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise


def _clear(work: Path, home: Path) -> None:
    """Removes the work folder, after putting back what a killed run had only moved out."""
    for entry in work.glob("old/*"):
        if not os.path.lexists(home / entry.name):
            entry.rename(home / entry.name)
    for path in work.rglob("*"):
        if not path.is_symlink():
            path.chmod(0o700)  # Windows deletes nothing that is read-only
    shutil.rmtree(work, ignore_errors=True)
