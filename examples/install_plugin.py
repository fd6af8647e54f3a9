"""Install a third-party estimator, check it, and use it by name.

The package in tegraph-copula/ goes into a temporary folder, so your environment stays as it is.
To keep it: pip install examples/tegraph-copula
"""

import site
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from helpers import TEXTBOOK

import tegraph as tg


def install(package, folder):
    if not find_spec("pip"):
        sys.exit("This example needs pip: run python -m ensurepip")
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    # With the build backend at hand, pip needs no network.
    offline = ["--no-build-isolation", "--no-index"] if find_spec("hatchling") else []
    subprocess.run([*command, *offline, "--no-deps", "--target", folder, package], check=True)
    site.addsitedir(folder)


def use_copula():
    print(tg.plugins().set_index("name").loc["copula"].to_string())
    tg.testing.check_estimator("copula")
    print("\nIt passes the conformance checks.")

    system = tg.simulate.linear_gaussian(2000)
    skewed = np.exp(3 * system.data.to_frame())
    print(f"\nTE in nats after skewing both variables\n{'truth':<9}{system.out_te['X']:.3f}")
    for name in ("gaussian", "copula"):
        result = tg.transfer_entropy(skewed, "X", "Y", estimator=name, **TEXTBOOK)
        print(f"{name:<9}{result.value:.3f}")


if __name__ == "__main__":
    # Plugins are looked for once, so the installation comes before any other use of tegraph.
    with TemporaryDirectory() as temporary:
        install(Path(__file__).parent / "tegraph-copula", temporary)
        use_copula()
