from tests.harness import read


def test_filters(tmp_path):
    def kept(**rule):
        text = "id,x,c,d\n0,0.7,a,2024-01-01\n1,5,b,2024-06-01\n2,,,\n"
        reading = read(tmp_path, text, filters=[rule])
        assert reading.filtered == 3 - len(reading.values["id"])
        return reading.values["id"]

    assert kept(column="x", min=0.7, max=1) == [0, 2]
    assert kept(column="x", required=True) == [0, 1]
    assert kept(column="c", one_of=["b"]) == kept(column="c", none_of=["a"]) == [1, 2]
    assert kept(column="d", min="2024-02-01", required=True) == [1]


def test_rows_that_cannot_be_stored_are_rejected(tmp_path):
    text = "n,y\n1,low\n2,\n3,medium\n,high\n"
    reading = read(
        tmp_path, text, label={"column": "y", "classes": ["low", "high"]}, features={"n": "keep"}
    )
    assert [row["reason"].split(",")[0] for row in reading.rejects] == [
        "is the label",
        "is none of the label's `classes`",
        "is missing",
    ]
