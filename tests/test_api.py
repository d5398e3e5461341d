import subprocess
import sys

import pytest

import pipeline


def test_importing_the_package_imports_nothing_heavy():
    script = "import sys, pipeline; print({'apache_beam', 'tensorflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("config", [{"label": "y"}, {"columns": {"x": {"missing": ["-"]}}}])
def test_preprocess_needs_typed_columns(config):
    with pytest.raises(pipeline.ConfigError, match="no sample"):
        pipeline.Preprocess(config, output="unused")
