from tests.harness import read
from tests.tables import Stop

LIBSVM = "+1 qid:7 3:0.5 1:2 # first\r\n\n# a remark\n-1 qid:8\n1 2:1 2:4\n1 nonsense\n"


def test_libsvm_as_dense_and_sparse_features(tmp_path):
    stop = Stop(read, tmp_path, {"a.svm": LIBSVM})
    dense = read(tmp_path, {"a.svm": LIBSVM}, **stop.allowance)
    assert dense.values["features"] == [[2, 0, 0.5], [0, 0, 0], [0, 4, 0]]
    assert (dense.values["label"], dense.values["qid"]) == ([1, -1, 1], ["7", "8", ""])
    assert dense.values["comment"][0] == "first"
    assert [row["line"] for row in dense.rejects] == [6]
    assert stop.codes == ["repeated_index"]
    sparse = read(tmp_path, {"a.svm": LIBSVM}, input={"width": 0}, **stop.allowance).values
    assert (sparse["indices"], sparse["values"]) == ([[1, 3], [], [2]], [[2, 0.5], [], [4]])


def test_libsvm_indices(tmp_path):
    assert read(tmp_path, {"a.svm": "1 0:3 1:4\n"}).values["features"] == [[3, 4]]
    assert read(tmp_path, {"a.svm": "1 5000000:3\n"}).values["indices"] == [[5_000_000]]
    narrow = read(tmp_path, {"a.svm": "1 1:3\n0 3:1\n"}, input={"width": 2})
    assert narrow.lines == [1]
    assert "input.width" in narrow.rejects[0]["reason"]
