"""Sends this package to remote workers, at the versions that the launcher runs.

The wheel is made of the imported files, so a checkout and an installation ship alike.
"""

import contextlib
import importlib.metadata
import importlib.util
import tempfile
from collections.abc import Iterator
from pathlib import Path

from apache_beam.options import pipeline_options as beam_options
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from wheel.wheelfile import WheelFile

import pipeline
import transforms

REQUIREMENTS = Path(pipeline.__file__).with_name("requirements.txt")


@contextlib.contextmanager
def shipped(options: beam_options.PipelineOptions) -> Iterator[None]:
    """Adds the wheel to the options, unless the user supplies the workers' environment."""
    setup = options.view_as(beam_options.SetupOptions)
    image = options.view_as(beam_options.WorkerOptions).sdk_container_image
    environment = options.view_as(beam_options.PortableOptions).environment_type
    with tempfile.TemporaryDirectory() as folder:
        if not image and environment in (None, "DOCKER"):
            setup.extra_packages = [*(setup.extra_packages or ()), str(build_wheel(Path(folder)))]
        yield


def build_wheel(folder: Path) -> Path:
    """Packs the imported packages into a wheel in a folder, and returns its path."""
    name = f"recordmill-{pipeline.__version__}"
    path = folder / f"{name}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for root in Path(pipeline.__file__).parent, Path(transforms.__file__).parent:
            for file in sorted(root.rglob("*")):
                if file.is_file() and "__pycache__" not in file.parts:
                    wheel.write(file, str(file.relative_to(root.parent)))
        lines = ["Metadata-Version: 2.1", "Name: recordmill", f"Version: {pipeline.__version__}"]
        lines += [f"Requires-Dist: {pin}" for pin in pins()]
        wheel.writestr(f"{name}.dist-info/METADATA", "\n".join(lines) + "\n")
        tags = (
            "Wheel-Version: 1.0\nGenerator: recordmill\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{name}.dist-info/WHEEL", tags)
    return path


def pins() -> list[str]:
    """Returns each requirement at its installed version. Workers never reach a model hub."""
    requirements = [Requirement(line) for line in REQUIREMENTS.read_text().split()]
    if importlib.util.find_spec("tokenizers"):
        requirements.append(Requirement("tokenizers"))
    for requirement in requirements:
        requirement.specifier = SpecifierSet(f"=={importlib.metadata.version(requirement.name)}")
    return [str(requirement) for requirement in requirements]
