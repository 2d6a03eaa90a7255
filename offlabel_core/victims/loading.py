"""Imports a user's victim from `py:FILE.py:FUNCTION` or `py:MODULE:FUNCTION`."""

import ast
import contextlib
import importlib
import operator
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from offlabel_core.errors import VictimError, require
from offlabel_core.victims.oracle import (
    Inputs,
    VictimFunction,
    format_exception,
    get_declared_class_names,
)
from offlabel_core.victims.query_cache import VictimIdentity
from offlabel_core.victims.source_files import compute_identity, record_opened_files


class LoadedVictim(NamedTuple):
    function: VictimFunction
    identity: VictimIdentity


def load_python_victim(spec: str) -> LoadedVictim:
    """Imports the function that `spec` names, as if its module were run with no arguments.

    The module may parse `sys.argv`, use relative imports, change the working directory, and
    unpickle objects that it defined as `__main__`. None of that affects the caller.

    Args:
      spec: `py:FILE.py:NAME` or `py:MODULE:NAME`. NAME may be dotted, and may be an estimator
        with a `predict` method.

    Raises:
      InputError: the file or the function does not exist.
      VictimError: the import failed.
    """
    source, _, name = spec.removeprefix("py:").rpartition(":")
    require(source and name, f"Write the victim {spec} as py:FILE.py:FUNCTION.")
    path = Path(source).expanduser().resolve() if source.endswith(".py") else None
    require(path is None or path.is_file(), f"The victim's file {source} does not exist.")
    require(
        path or not Path(source).expanduser().is_file() or source.isidentifier(),
        f"The victim's file {source} is not Python source; write a .py file that loads it, and "
        "give py:FILE.py:FUNCTION.",
    )
    earlier_modules, environment = set(sys.modules), _ScriptEnvironment(source)
    try:
        with environment.apply_state(), record_opened_files() as opened_paths:
            module = _import_source(source, path, environment)
    except (Exception, SystemExit) as error:
        raise VictimError(
            f"Loading the victim {spec} raised {format_exception(error)}; {_get_remedy(error)}."
        ) from error
    imported = [sys.modules[key] for key in set(sys.modules) - earlier_modules]
    identity = compute_identity(module, imported, opened_paths, environment.working_directory)
    return LoadedVictim(
        _IsolatedFunction(_get_function(module, source, name), environment), identity
    )


class _ScriptEnvironment:
    """The process-wide state that a script expects to own, which is set only while it runs."""

    def __init__(self, script_name: str) -> None:
        self.script_name = script_name
        self.working_directory = Path.cwd()
        self.module_name = ""

    @contextlib.contextmanager
    def apply_state(self) -> Iterator[None]:
        main_namespace = vars(sys.modules["__main__"])
        arguments, sys.argv = sys.argv, [self.script_name]
        is_patched = "__getattr__" not in main_namespace
        main_namespace.setdefault("__getattr__", self._get_main_attribute)
        try:
            with contextlib.chdir(self.working_directory):
                yield
                self.working_directory = Path.cwd()
        finally:
            sys.argv = arguments
            if is_patched:
                main_namespace.pop("__getattr__", None)

    def _get_main_attribute(self, name: str) -> object:
        """Resolves a pickle's reference to `__main__.name` in the victim's module."""
        if name.startswith("__") or self.module_name not in sys.modules:
            raise AttributeError(f"module '__main__' has no attribute {name!r}")
        return getattr(sys.modules[self.module_name], name)


class _IsolatedFunction:
    """Calls `function` inside its `_ScriptEnvironment`."""

    def __init__(self, function: VictimFunction, environment: _ScriptEnvironment) -> None:
        self._function, self._environment = function, environment
        self.classes_ = get_declared_class_names(function)

    def __call__(self, inputs: Inputs) -> object:
        with self._environment.apply_state():
            return self._function(inputs)


def _import_source(source: str, path: Path | None, environment: _ScriptEnvironment) -> ModuleType:
    importlib.invalidate_caches()
    sys.path.insert(0, str(Path.cwd()))
    if path is None:
        environment.module_name = source
        return importlib.import_module(source)
    code = path.read_bytes()
    tree = ast.parse(code, path)
    import_level = max(
        (n.level for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)), default=0
    )
    root = path.parents[import_level]
    while (root / "__init__.py").is_file():
        root = root.parent
    sys.path[:0] = dict.fromkeys([str(path.parent), str(root)])
    if import_level:
        return _import_from_package(path, root, environment)
    # Pickles and worker processes know the module by its file's name.
    environment.module_name = f"_victim_{path.stem}" if path.stem in sys.modules else path.stem
    module = sys.modules[environment.module_name] = ModuleType(environment.module_name)
    module.__file__ = str(path)
    # Cached bytecode would miss an edit made within one second of the previous one.
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    return module


def _import_from_package(path: Path, root: Path, environment: _ScriptEnvironment) -> ModuleType:
    parts = path.relative_to(root).with_suffix("").parts
    sys.path.insert(0, str(root))  # before the file's directory, whose modules may shadow it
    package = sys.modules.get(parts[0])
    if package and str(root / parts[0]) not in getattr(package, "__path__", ()):
        raise ImportError(f"another module named {parts[0]} is loaded, so rename that directory")
    environment.module_name = ".".join(parts).removesuffix(".__init__")
    return importlib.import_module(environment.module_name)


def _get_function(module: ModuleType, source: str, name: str) -> VictimFunction:
    try:
        target = operator.attrgetter(name)(module)
    except AttributeError:
        target = None
    function = target if callable(target) else getattr(target, "predict", None)
    require(callable(function), f"{source} has no function {name}; check the name in `victim`.")
    assert function is not None
    return function


def _get_remedy(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return 'move its argument parsing and exit calls under if __name__ == "__main__"'
    if isinstance(error, AttributeError) and "__main__" in str(error):
        return "define or import that name in the victim's file, above the line that unpickles it"
    if isinstance(error, ModuleNotFoundError):
        return "install that module in this environment, or add its directory to PYTHONPATH"
    if isinstance(error, FileNotFoundError):
        return f"check the path, which if relative starts from {Path.cwd()}"
    return "check that Python can import it"
