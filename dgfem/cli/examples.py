"""The shipped cases and decks."""

import re
from pathlib import Path

from dgfem.errors import InputError, suggest

MESH_REFERENCE = re.compile(r"\.\./meshes/([\w.]+)")


def _cases() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds the cases inside the package, and a checkout beside it.
    root = package if (package / "cases").is_dir() else package.parent
    return {path.stem: path for path in sorted((root / "cases").iterdir()) if path.suffix in (".yaml", ".inp")}


def list_examples() -> str:
    """Return each case's name and its first comment."""
    titles = {name: path.read_text("utf-8").splitlines()[0].lstrip("#* ") for name, path in _cases().items()}
    width = max(map(len, titles))
    return "\n".join(f"{name:<{width}}  {title}" for name, title in titles.items())


def copy_example(name: str, folder: Path) -> list[Path]:
    """Copy a case and its mesh side by side. A different file of the same name is never overwritten."""
    cases = _cases()
    if not (case := cases.get(name.removesuffix(".yaml").removesuffix(".inp"))):
        raise InputError(f"there is no example '{name}'; {suggest(name, cases)}")
    text = case.read_text("utf-8")
    contents = {folder / case.name: MESH_REFERENCE.sub(r"\1", text).encode()}
    contents |= {
        folder / mesh: (case.parents[1] / "meshes" / mesh).read_bytes() for mesh in MESH_REFERENCE.findall(text)
    }
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} exists and differs from the example; move it, or choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; choose another folder") from None
    return list(contents)
