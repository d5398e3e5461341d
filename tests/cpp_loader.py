"""Answers a REST request with TensorFlow's C++ loader, which TensorFlow Serving is built on.

Usage: cpp_loader.py SAVED_MODEL < LIST_OF_REQUESTS.json

It reaches the wheel's libraries through the C API, and never imports the Python package. The
request is shaped as the server's row format is: each input stacks its values of all `instances`.
"""

import base64
import ctypes
import importlib.util
import json
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

FLOAT, DOUBLE, STRING, INT64 = 1, 2, 7, 9
DTYPES = {FLOAT: np.float32, DOUBLE: np.float64, INT64: np.int64}
TSTRING_BYTES = 24


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("deallocator", c_void_p))


def package(name):
    return Path(importlib.util.find_spec(name).origin).parent


def call(name, result, *arguments):
    """Calls a function of the C API. A Python int is a pointer or a size."""
    function = getattr(LIBRARY, f"TF_{name}")
    function.restype = result
    return function(*(c_void_p(one) if isinstance(one, int) else one for one in arguments))


def checked(name, result, *arguments):
    status = call("NewStatus", c_void_p)
    found = call(name, result, *arguments, status)
    if call("GetCode", c_int, status):
        raise RuntimeError(call("Message", c_char_p, status).decode())
    return found


def fields(message):
    """Returns the values of a protobuf message's fields by number."""
    found, at = {}, 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (message[at] & 0x7F) << shift, shift + 7, at + 1
            if message[at - 1] < 0x80:
                return value

    while at < len(message):
        number, kind = divmod(varint(), 8)
        value = varint()
        if kind == 2:
            value, at = message[at : at + value], at + value
        found.setdefault(number, []).append(value)
    return found


def as_map(entries):
    return {one[1][0].decode(): fields(one[2][0]) for one in map(fields, entries)}


def to_tensor(values, dtype):
    array = np.array(values, DTYPES.get(dtype, object))
    size = array.size * (TSTRING_BYTES if dtype == STRING else array.itemsize)
    shape = (c_int64 * array.ndim)(*array.shape)
    tensor = call("AllocateTensor", c_void_p, dtype, shape, array.ndim, size)
    data = call("TensorData", c_void_p, tensor)
    if dtype != STRING:
        ctypes.memmove(data, array.tobytes(), size)
    for index, value in enumerate(array.flat if dtype == STRING else ()):
        text = base64.b64decode(value["b64"]) if isinstance(value, dict) else value.encode()
        call("StringInit", None, data + index * TSTRING_BYTES)
        call("StringCopy", None, data + index * TSTRING_BYTES, text, len(text))
    return tensor


def from_tensor(tensor):
    shape = [call("Dim", c_int64, tensor, axis) for axis in range(call("NumDims", c_int, tensor))]
    dtype, data = call("TensorType", c_int, tensor), call("TensorData", c_void_p, tensor)
    if dtype != STRING:
        content = ctypes.string_at(data, call("TensorByteSize", c_size_t, tensor))
        return np.frombuffer(content, DTYPES[dtype]).reshape(shape).tolist()
    places = [data + index * TSTRING_BYTES for index in range(int(np.prod(shape)))]
    texts = [
        ctypes.string_at(
            call("StringGetDataPointer", c_void_p, place), call("StringGetSize", c_size_t, place)
        ).decode()
        for place in places
    ]
    return np.array(texts, object).reshape(shape).tolist()


def load(folder):
    if b"TFText>" in (content := Path(folder, "saved_model.pb").read_bytes()) or b"UTF8" in content:
        for library in sorted(package("tensorflow_text").glob("python/ops/_*.so")):
            checked("LoadLibrary", c_void_p, bytes(library))
    graph, meta = call("NewGraph", c_void_p), call("NewBuffer", POINTER(Buffer))
    options, tags = call("NewSessionOptions", c_void_p), (c_char_p * 1)(b"serve")
    arguments = options, None, folder.encode(), tags, 1, graph, meta
    session = checked("LoadSessionFromSavedModel", c_void_p, *arguments)
    meta_graph = ctypes.string_at(meta.contents.data, meta.contents.length)
    return session, graph, as_map(fields(meta_graph)[5])


def predict(model, request):
    session, graph, signatures = model
    signature = signatures[request.get("signature_name", "serving_default")]
    inputs, outputs, instances = as_map(signature[1]), as_map(signature[2]), request["instances"]
    if any(instance.keys() != inputs.keys() for instance in instances):
        raise RuntimeError(f"An instance must have exactly the keys {sorted(inputs)}")

    def ends(infos):
        names = [info[1][0].rsplit(b":", 1) for info in infos.values()]
        operations = [call("GraphOperationByName", c_void_p, graph, name) for name, _ in names]
        return (Output * len(names))(*zip(operations, (int(one[1]) for one in names), strict=True))

    fed = [to_tensor([one[name] for one in instances], info[2][0]) for name, info in inputs.items()]
    results = (c_void_p * len(outputs))()
    feeds = ends(inputs), (c_void_p * len(fed))(*fed), len(fed)
    fetches = ends(outputs), byref(results), len(outputs)
    checked("SessionRun", None, session, None, *feeds, *fetches, None, 0, None)
    columns = list(map(from_tensor, results))
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]


def answer(model, request):
    try:
        return {"predictions": predict(model, request)}
    except RuntimeError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    ctypes.CDLL(package("tensorflow") / "libtensorflow_framework.so.2", ctypes.RTLD_GLOBAL)
    LIBRARY = ctypes.CDLL(package("tensorflow") / "libtensorflow_cc.so.2", ctypes.RTLD_GLOBAL)
    loaded = load(sys.argv[1])
    print(json.dumps([answer(loaded, request) for request in json.load(sys.stdin)]))
    assert "tensorflow" not in sys.modules
