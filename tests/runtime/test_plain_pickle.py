import collections
import os
import pickle

import numpy as np
import pyarrow as pa
import pytest

from pipeline.runtime import plain_pickle, storage
from pipeline.runtime.scratch import Blob


def test_records_and_arrays_come_back():
    value = [
        Blob("a", 1),
        collections.Counter(a=2),
        np.int64(3),
        pa.table({"x": [1]}),
        pa.array(["b"]),
    ]
    assert plain_pickle.loads(plain_pickle.dumps(value)) == value


@pytest.mark.parametrize("function", [os.system, eval, storage.delete_tree, storage.disk.Disk])
def test_nothing_else_can_be_named(function):
    with pytest.raises(pickle.UnpicklingError, match="is not plain data"):
        plain_pickle.loads(pickle.dumps(function))
