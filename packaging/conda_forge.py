"""Installs packages from conda-forge into a folder. It needs only py-rattler, the conda project's library on PyPI."""

import argparse
import asyncio
from pathlib import Path

import rattler


async def install(folder: Path, packages: list[str], *, for_windows: bool) -> None:
    if for_windows:
        windows_10 = rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
        platform, system = rattler.Subdir("win-64"), [rattler.GenericVirtualPackage(*windows_10)]
    else:
        platform, system = rattler.Subdir.current(), rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, platforms=[platform, "noarch"], virtual_packages=system)
    await rattler.install(records, folder.resolve(), platform=platform, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="+")
    parser.add_argument("--for-windows", action="store_true", help="for 64-bit Windows 10, and not for this computer")
    options = parser.parse_args()
    asyncio.run(install(options.folder, options.packages, for_windows=options.for_windows))
