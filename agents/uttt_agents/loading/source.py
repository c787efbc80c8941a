"""Running a user's `.py` file, so that it finds its neighbours and collides with nobody.

Each folder becomes a package with a private name. `import helper` in one of its files gets
that package's `helper`, so two folders can each have their own, at any time and in any thread.
"""

import builtins
import contextlib
import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from uttt_agents.execution.seeding import seed_for_loading, seeding_torch_on_import
from uttt_env.errors import FileError
from uttt_env.support.threads import lock_for

_PREFIX = "uttt_folder_"


def load_name(path: Path, name: str | None) -> Any:
    """What the file calls `name`. It is run anew each time, so that an edit is never missed."""
    seed_for_loading()
    with running(path):
        module = _run(path.resolve())
    if not name or not hasattr(module, name):
        own = (key for key, value in vars(module).items() if _is_defined_in(module, key, value))
        problem = f"it has no {name!r}" if name else f"say what to use, as in {path}:NAME"
        raise FileError(f"{path}: {problem}; it defines {', '.join(own) or 'nothing callable'}")
    return getattr(module, name)


@contextlib.contextmanager
def running(path: Path) -> Iterator[None]:
    """Turn a failure of the file's code within the block into a one-line error."""
    try:
        with modules_in(path.resolve().parent):
            yield
    except (Exception, SystemExit) as error:
        frames = users_frames(error)
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        raise FileError(f"{path}: it failed to load: {reason}{place}") from error


@contextlib.contextmanager
def modules_in(folder: Path) -> Iterator[None]:
    """Within the block, the folder's modules can be imported by their plain names."""
    with lock_for(_FINDER), _on_the_path(folder):
        yield


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The frames of a traceback that are in files loaded here."""
    walked = traceback.walk_tb(error.__traceback__)
    theirs = [step for step in walked if _is_users(step[0])]
    return list(traceback.StackSummary.extract(theirs))


def users_traceback(error: BaseException) -> str | None:
    """The traceback from where a user's file was entered, if the error came through one.

    That of a cause, which our own error explains, ends in the user's file too.
    """
    candidate: BaseException | None = error
    while candidate:
        step = candidate.__traceback__
        while step and not _is_users(step.tb_frame):
            step = step.tb_next
        if step:
            walked = enumerate(traceback.walk_tb(step), 1)
            last = max(count for count, (frame, _) in walked if _is_users(frame))
            limit = None if candidate is error else last
            return "".join(traceback.format_exception(type(candidate), candidate, step, limit))
        candidate = candidate.__cause__
    return None


def _is_users(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith(_PREFIX))


def _run(path: Path) -> ModuleType:
    package = _PREFIX + hashlib.sha256(bytes(path.parent)).hexdigest()[:12]
    for name in [name for name in sys.modules.copy() if name.partition(".")[0] == package]:
        del sys.modules[name]
    importlib.invalidate_caches()
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    folder = ModuleSpec(package, None, is_package=True)
    folder.submodule_search_locations = [str(path.parent)]
    sys.modules[package] = importlib.util.module_from_spec(folder)
    name = f"{package}.{path.stem.replace('.', '_')}"
    loader = _Loader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


@contextlib.contextmanager
def _on_the_path(folder: Path) -> Iterator[None]:
    """Put the folder on `sys.path`, since pickle and importlib look modules up by plain name."""
    known, is_new = set(sys.modules), str(folder) not in sys.path
    if is_new:
        sys.path.append(str(folder))
    try:
        yield
    finally:
        if is_new:
            sys.path[:] = [entry for entry in sys.path if entry != str(folder)]
        added = set(sys.modules) - known
        local = {name for name in added if _came_from(sys.modules[name], folder / name)}
        for name in added:
            if name.partition(".")[0] in local and not name.startswith("uttt_"):
                del sys.modules[name]


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # Not from cached bytecode, which misses an edit within the same second.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        package = self.name.partition(".")[0]
        folder = Path(sys.modules[package].__path__[0])

        @seeding_torch_on_import()
        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            from_c = fromlist == []  # C code such as pickle, which then looks up the plain name
            if level or from_c or not _is_neighbour(folder, top):
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
        super().exec_module(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(_PREFIX) and path else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


_FINDER = _Finder()


def _is_neighbour(folder: Path, name: str) -> bool:
    if name in sys.stdlib_module_names or _came_from(sys.modules.get(name), folder / name):
        return False  # if the caller has imported it, both must share its classes
    if (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file():
        return True
    if not (folder / name).is_dir():
        return False
    elsewhere = None if name in sys.modules else importlib.util.find_spec(name)
    return name not in sys.modules and (elsewhere is None or elsewhere.origin is None)


def _came_from(module: ModuleType | None, stem: Path) -> bool:
    source = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return bool(source) and Path(str(source)) in (Path(f"{stem}.py"), stem / "__init__.py")


def _is_defined_in(module: ModuleType, name: str, value: object) -> bool:
    is_local = getattr(value, "__module__", None) == module.__name__
    is_network = hasattr(value, "forward") and not isinstance(value, type | ModuleType)
    return not name.startswith("_") and (is_local or is_network)
