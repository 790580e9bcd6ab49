"""Builds the zip for Windows on Linux. `make windows` runs it, with uv and the release of Python that it ships."""

import argparse
import compileall
import json
import py_compile
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import Distribution, distributions
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PYTHON = "{}.{}".format(*sys.version_info)
"""This Python compiles the byte code, so the two must be of one release."""
STEM = f"python{PYTHON.replace('.', '')}"
MOST_MB = 250
LONGEST_PATH = 120
"""Windows allows 259 characters in all, and the rest is for the folder that the user unzips into."""

# Of conda's files. Windows 10 has its own C runtime, and it looks for a library beside python.exe.
RUNTIME = (
    *("python.exe", "python3*.dll", "vcruntime140*.dll", "msvcp140*.dll", "zlib.dll", "DLLs/*.pyd", "Lib/*.py"),
    *(f"Library/bin/{name}*.dll" for name in ("ffi", "libbz2", "libcrypto", "libexpat", "liblzma", "libssl", "sqlite")),
)
UNUSED_RUNTIME = (
    *(f"Lib/{name}/*" for name in ("ensurepip", "idlelib", "lib2to3", "pydoc_data", "site-packages", "test", "venv")),
    *("Lib/tkinter/*", "Lib/turtle*", "DLLs/_tkinter.pyd", "DLLs/*_test*", "DLLs/xxlimited*"),
)
# pydicom's sample files must stay: it looks for them on import, and would go to the internet for one that is missing.
UNUSED_IN_LIBRARIES = (
    *("**/tests", "**/*.pyi", "**/*.pxd", "**/*.pyx", "**/*.h", "**/*.c", "**/*.cpp", "**/*.lib", "**/*.a", "**/*.exe"),
    *("bin", "share", "*.whl", ".lock", "*.dist-info/sboms", "*.dist-info/RECORD", "*.dist-info/direct_url.json"),
    *("_gdcm/scripts", "_gdcm/XML", "pynetdicom/apps", "matplotlib/mpl-data/sample_data"),
    *("matplotlib/backends/web_backend", "matplotlib/mpl-data/images", "onnxruntime/capi/onnxruntime.dll"),
    *("PIL/_avif*", "bladderwall/models/*.npz"),
    *(f"onnxruntime/{name}" for name in ("datasets", "quantization", "tools", "transformers")),
)
_LICENCE_FILE = re.compile(r"(licen[cs]e|copying|notice|thirdpartynotices)(?!.*\.(py|rtf|docx)$)", re.IGNORECASE)
_NEEDING_NO_TEXT = ("blessing",)
"""SQLite is in the public domain."""


@dataclass(frozen=True)
class Part:
    """Somebody's work that goes into the zip."""

    name: str
    version: str
    licence: str
    texts: list[Path]

    def __str__(self) -> str:
        return f"{self.name} {self.version}: {self.licence}"


def add_python(environment: Path, home: Path) -> list[Part]:
    """Copy what is used of a conda `environment` for Windows to `home`."""
    parts = []
    for listing in environment.glob("conda-meta/*.json"):
        package = json.loads(listing.read_bytes())
        used = [name for name in package["files"] if _matches(name, RUNTIME) and not _matches(name, UNUSED_RUNTIME)]
        for name in used:
            (target := home / name.removeprefix("Library/bin/")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(environment / name, target)
        if used:
            texts = _licence_files(Path(package["extracted_package_dir"], "info", "licenses").rglob("*"))
            parts.append(Part(package["name"], package["version"], package["license"], texts))
    # The standard library becomes one file, since Explorer and virus scanners take their time over each.
    _compile(home / "Lib", beside=True)
    _zip(home / f"{STEM}.zip", home / "Lib", "*.pyc")
    shutil.rmtree(home / "Lib")
    # With this file, Python heeds no PYTHONPATH, registry or user's packages, so another Python does no harm.
    (home / f"{STEM}._pth").write_text(f"{STEM}.zip\nDLLs\nlibraries\n", newline="\r\n")
    return parts


def add_libraries(wheels: Path, libraries: Path) -> list[Part]:
    """bladderwall, and all that pyproject.toml says that it needs on Windows."""
    uv = [str(Path(sys.executable).with_name("uv")), "--quiet"]
    subprocess.run([*uv, "build", "--python", sys.executable, "--wheel", "--out-dir", wheels, CHECKOUT], check=True)
    install = ["pip", "install", "--python", sys.executable, "--python-platform", "windows", "--only-binary", ":all:"]
    subprocess.run([*uv, *install, "--target", libraries, *wheels.glob("*.whl")], check=True)
    return [library_part(each) for each in distributions(path=[str(libraries)])]


def library_part(library: Distribution) -> Part:
    said = library.metadata
    classified = [line.split(" :: ")[-1] for line in said.get_all("Classifier", []) if line.startswith("License ::")]
    licence = said.get("License-Expression") or ", ".join(classified) or said.get("License", "").partition("\n")[0]
    texts = _licence_files(Path(str(file.locate())) for file in library.files or ())
    return Part(library.name, library.version, licence, texts)


def licences(parts: list[Part]) -> str:
    """A list of the parts, and then each one's terms. A part that we may not pass on stops the build."""
    parts = sorted(parts, key=lambda part: part.name.lower())
    sections = ["This folder holds these works. The terms of each follow the list.", "\n".join(map(str, parts))]
    for part in parts:
        if re.search(r"(?<!L)GPL|GNU (Affero )?General", part.licence):
            sys.exit(f"{part} is under the GPL: take it out of the dependencies")
        if not part.texts and part.licence not in _NEEDING_NO_TEXT:
            sys.exit(f"{part} comes without its licence's text, so it cannot be passed on")
        texts = dict.fromkeys(path.read_text("utf-8", "replace").strip() for path in part.texts)
        sections += [f"{'=' * 78}\n{part}\n{'=' * 78}", *texts]
    return "\n\n".join(sections) + "\n"


def prune(libraries: Path) -> None:
    """Licences go too, once they are gathered in one file: some lie too deep for Windows."""
    for pattern in (*UNUSED_IN_LIBRARIES, "*.dist-info/licenses"):
        for path in list(libraries.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def build(python: Path, work: Path) -> Path:
    """Make the folder `bladderwall` afresh in `work`, and give it."""
    shutil.rmtree(work, ignore_errors=True)
    folder = work / "zipped" / "bladderwall"
    libraries = folder / "python" / "libraries"
    parts = add_python(python, libraries.parent) + add_libraries(work / "wheels", libraries)
    (folder / "Licences.txt").write_text(licences(parts), "utf-8", newline="\r\n")
    prune(libraries)
    for file in (path for path in (CHECKOUT / "packaging" / "shipped").iterdir() if path.is_file()):
        target = (libraries if file.suffix == ".py" else folder) / file.name
        target.write_text(file.read_text("utf-8"), "utf-8", newline="\r\n")
    _compile(libraries, beside=False)
    longest = max((path.relative_to(folder.parent).as_posix() for path in folder.rglob("*")), key=len)
    if len(longest) > LONGEST_PATH:
        sys.exit(f"{longest} has more than {LONGEST_PATH} characters: prune it")
    return folder


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _licence_files(paths: Iterator[Path]) -> list[Path]:
    return sorted(path for path in paths if path.is_file() and _LICENCE_FILE.match(path.name))


def _compile(folder: Path, *, beside: bool) -> None:
    """Unzipping changes the files' times, so byte code that is checked against them would be made anew."""
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    if not compileall.compile_dir(folder, quiet=1, legacy=beside, workers=0, invalidation_mode=mode, stripdir=folder):
        sys.exit(f"{folder} did not compile")


def _zip(path: Path, folder: Path, pattern: str = "*") -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(each for each in folder.rglob(pattern) if each.is_file()):
            archive.write(file, file.relative_to(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="Python for Windows, as conda_forge.py installs it")
    parser.add_argument("work", type=Path, help="a folder to build in, which is emptied first")
    parser.add_argument("zip", type=Path, help="the file to write")
    options = parser.parse_args()
    options.zip.unlink(missing_ok=True)
    folder = build(options.python, options.work.resolve())
    _zip(packed := options.work / options.zip.name, folder.parent)
    if (size_mb := packed.stat().st_size / 1e6) > MOST_MB:
        sys.exit(f"the zip has {size_mb:.0f} MB, and may have {MOST_MB}: prune more")
    options.zip.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(packed, options.zip)
    print(f"{options.zip}: {size_mb:.0f} MB")


if __name__ == "__main__":
    main()
