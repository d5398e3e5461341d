"""Packaging. The requirements are a file in the package, which pins them for remote workers."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "pipeline" / "__init__.py").read_text())[0]
PRETRAINED = ["huggingface-hub>=1.16", "tokenizers>=0.22"]

setup(
    name="recordmill",
    version=VERSION,
    description="Raw CSV or text in, split and sharded TFRecords with a tf.Transform graph out",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11,<3.14",
    packages=find_packages(include=["pipeline*", "transforms*"]),
    package_data={
        "pipeline": [
            "requirements.txt",
            "config/*.json",
            "write/report/*.html",
            "sample/*.csv",
            "sample/*.yaml",
        ]
    },
    install_requires=(HERE / "pipeline" / "requirements.txt").read_text().split(),
    extras_require={
        "array_record": ["array-record>=0.7"],
        "pretrained": PRETRAINED,
        "dev": [
            *PRETRAINED,
            "build",
            "datasets",
            "gcp-storage-emulator",
            "hypothesis",
            "import-linter",
            "importlib-resources",  # TFDS imports it without requiring it.
            "jsonschema",
            "mypy",
            "playwright",
            "polars",
            "psutil",
            "py-spy",
            "pycocotools",
            "pytest>=8.4",
            "pytest-socket",
            "pytest-xdist",
            "ruff",
            "scikit-learn",
            "setuptools>=70.1",
            "tensorflow-datasets",
            "transformers",
        ],
    },
    entry_points={"console_scripts": ["recordmill = pipeline.cli:main"]},
)
