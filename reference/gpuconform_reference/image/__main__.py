"""`python -m gpuconform_reference.image [TAG]` gathers wheels, once, and builds the image from them with no network."""

import argparse
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parent.parent
REQUIREMENTS = (
    "grpcio>=1.70",
    "kubernetes>=37",
    "nvidia-ml-py>=12",
    "protobuf>=5.29",
    "tenacity>=9",
    "cel-python>=0.5",
    "semver>=3.0.4",
)
FOR_THE_IMAGE = (
    "--python-version=3.11",
    "--only-binary=:all:",
    *(f"--platform={tag}_{platform.machine()}" for tag in ("manylinux2014", "manylinux_2_28")),
)


def gather_wheels() -> Path:
    cache = platformdirs.user_cache_path("gpuconform")
    wheels = cache / f"wheels-{hashlib.sha256(repr((REQUIREMENTS, FOR_THE_IMAGE)).encode()).hexdigest()[:12]}"
    if not wheels.exists():
        cache.mkdir(parents=True, exist_ok=True)
        pip = [sys.executable, "-m", "pip"] if importlib.util.find_spec("pip") else [shutil.which("pip3") or "pip"]
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            subprocess.run([*pip, "download", "-q", f"--dest={folder}/all", *FOR_THE_IMAGE, *REQUIREMENTS], check=True)
            if not wheels.exists():
                Path(folder, "all").rename(wheels)
    return wheels


def build(tag: str, wheels: Path) -> None:
    found = (name for name in ("docker", "nerdctl", "podman") if shutil.which(name))
    engine = os.environ.get("KIND_EXPERIMENTAL_PROVIDER") or next(found, "docker")
    base = [f"--build-arg=BASE={image}"] if (image := os.environ.get("GPUCONFORM_BASE_IMAGE")) else []
    with tempfile.TemporaryDirectory() as context:
        shutil.copy(PACKAGE / "image/Dockerfile", context)
        shutil.copytree(wheels, Path(context, "wheels"))
        shutil.copytree(PACKAGE, Path(context, PACKAGE.name), ignore=shutil.ignore_patterns("__pycache__", "deploy"))
        for path in Path(context).rglob("*"):
            path.chmod(0o755)  # whatever the user's umask, the image's own user has to read them
        subprocess.run([engine, "build", "--network=none", f"--tag={tag}", *base, context], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpuconform_reference.image", description=__doc__)
    parser.add_argument("tag", nargs="?", default="localhost/gpuconform-reference:dev")
    parser.add_argument("--wheels-only", action="store_true", help="gather the wheels, for a later build offline")
    options = parser.parse_args()
    try:
        wheels = gather_wheels()
        if not options.wheels_only:
            build(options.tag, wheels)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"The reference's image was not built: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
