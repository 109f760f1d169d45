"""Install conda-forge packages: `conda_install.py PREFIX SPEC...`. Needs py-rattler."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    print(f"installing {len(records)} packages", flush=True)
    await install(records, prefix, show_progress=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
    # Rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
