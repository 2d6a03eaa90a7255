import subprocess
import sys
from pathlib import Path

import pytest

from offlabel_core.errors import InputError, OfflabelError
from offlabel_core.victims.loading import load_python_victim

PREDICT = "def predict(texts): return [len(text) for text in texts]\n"


@pytest.fixture(autouse=True)
def isolate_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    unload_user_modules()


def unload_user_modules():
    for name in [name for name in sys.modules if name.startswith("user_")]:
        del sys.modules[name]


def write_files(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("spec", "contents"),
    [
        ("user_model:predict", {"user_model.py": PREDICT}),
        (
            "my models/user_model.py:predict",
            {
                "my models/user_model.py": "from user_helper import predict",
                "my models/user_helper.py": PREDICT,
            },
        ),
        (
            "user_model.py:predict",
            {"user_model.py": f"import argparse as a\na.ArgumentParser().parse_args()\n{PREDICT}"},
        ),
        (
            "src/user_app/model.py:predict",
            {
                "src/user_app/__init__.py": "from .model import predict",
                "src/user_app/model.py": "from .helper import predict",
                "src/user_app/helper.py": PREDICT,
            },
        ),
        (
            "user_app/text/model.py:predict",
            {
                "user_app/text/model.py": "from ..helper import predict",
                "user_app/helper.py": PREDICT,
            },
        ),
        (
            "src/user_app/user_model.py:predict",
            {
                "src/user_app/__init__.py": "",
                "src/user_app/user_model.py": "from user_app.helper import predict",
                "src/user_app/helper.py": PREDICT,
            },
        ),
        (
            "user_model.py:Model",
            {"user_model.py": f"class M:\n @staticmethod\n {PREDICT}Model = M()"},
        ),
    ],
)
def test_load_python_victim_with_common_layout_returns_function(spec, contents, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["offlabel", "--experiment=audit"])
    write_files(contents)
    assert load_python_victim(f"py:{spec}").function(["a", "bcd"]) == [1, 3]
    assert sys.argv == ["offlabel", "--experiment=audit"]


def test_load_python_victim_with_chdir_applies_it_only_to_victim(tmp_path):
    source = "import os\nos.chdir('assets')\ndef predict(texts): return os.listdir()"
    write_files({"user_model.py": source, "assets/weights": ""})
    function = load_python_victim("py:user_model.py:predict").function
    assert function(["a"]) == ["weights"]
    assert Path.cwd() == tmp_path


def test_load_python_victim_with_pickle_of_main_resolves_it_or_names_remedy():
    definition = "class Model:\n classes_ = ['b', 'a']\n def predict(self, texts): return [7]\n"
    load = "import pathlib, pickle\nmodel = pickle.loads(pathlib.Path('m.pkl').read_bytes())"
    save = "import pickle\npickle.dump(Model(), open('m.pkl', 'wb'))"
    subprocess.run([sys.executable, "-c", definition + save], check=True)
    write_files({"user_model.py": definition + load, "user_server.py": load})
    function = load_python_victim("py:user_model.py:model.predict").function
    assert (function(["a"]), function.classes_) == ([7], ("b", "a"))
    with pytest.raises(OfflabelError, match=r"'Model'.*define or import that name"):
        load_python_victim("py:user_server.py:model.predict")


def test_load_python_victim_identity_covers_own_code_and_files_that_it_reads():
    contents = {
        "app/user_model.py": "import json\nfrom user_helper import predict\nLATER = 'model.onnx'",
        "app/user_helper.py": "open('app/w' + '.json').close()\nopen('log', 'a').close()\n"
        + PREDICT,
        "app/w.json": "1",
        "app/model.onnx": "2",
        "app/unused.json": "3",
    }
    write_files(contents)
    first = load_python_victim("py:app/user_model.py:predict").identity
    assert set(first.code) == {"user_model.py", "user_helper.py"}
    assert set(first.weights) == {"w.json", "model.onnx"}
    unload_user_modules()
    write_files({"app/w.json": "4"})
    second = load_python_victim("py:app/user_model.py:predict").identity
    assert [name for name in first.weights if first.weights[name] != second.weights[name]] == [
        "w.json"
    ]


@pytest.mark.parametrize(
    ("spec", "source", "message"),
    [
        ("py:user_model.py", "", "py:FILE.py:FUNCTION"),
        ("py:absent.py:f", "", "absent.py does not exist"),
        ("py:user_absent:f", "", "No module named 'user_absent'; install"),
        ("py:user_model.py:f", "f = 3", "has no function f"),
        ("py:user_model.py:f", "def f(:", "SyntaxError"),
        ("py:user_model.py:f", "raise OSError('no\\nweights')", "OSError: no weights"),
        ("py:user_model.py:f", "open('absent')", "if relative starts from"),
        ("py:user_model.py:f", "import os\nos.chdir('..')\nraise SystemExit(2)", "if __name__"),
    ],
)
def test_load_python_victim_on_failure_raises_one_line(tmp_path, spec, source, message):
    write_files({"user_model.py": source})
    with pytest.raises(OfflabelError, match=message) as error:
        load_python_victim(spec)
    assert "\n" not in str(error.value)
    assert Path.cwd() == tmp_path


def test_load_python_victim_with_model_file_asks_for_python_file():
    write_files({"router.joblib": ""})
    with pytest.raises(InputError, match=r"write a \.py file that loads it"):
        load_python_victim("py:router.joblib:predict")
