import importlib
import sys

from transforms.graph import user_modules


def test_a_library_of_another_environment_is_not_the_users_code(tmp_path, monkeypatch):
    own = "import a_library\nif False:\n    from ... import nothing\n"
    (tmp_path / "code/own_package").mkdir(parents=True)
    (tmp_path / "code/own_package/__init__.py").write_text(own)
    (tmp_path / "other/site-packages").mkdir(parents=True)
    (tmp_path / "other/site-packages/a_library.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "code")
    monkeypatch.syspath_prepend(tmp_path / "other/site-packages")
    importlib.import_module("own_package")
    try:
        found = user_modules.imported_by(str(tmp_path / "f.py"), b"import own_package")
    finally:
        del sys.modules["own_package"], sys.modules["a_library"]
    assert found == {str(tmp_path / "code/own_package/__init__.py"): "own_package"}
