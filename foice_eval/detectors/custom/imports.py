"""Importing an author's files as if they were the only project."""

import site
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = "_foice_detector"  # holds a loose file, so that its relative imports work
_NEVER_REPLACED = sys.stdlib_module_names | {"__main__", "foice_dataset", "foice_eer_metric", "foice_eval"}
_LOCK = threading.RLock()


class Imports:
    """Two authors each have a `model.py` and a `utils.py`, so theirs are importable only inside `active`."""

    def __init__(self, roots: Iterable[Path] = ()) -> None:
        self.roots = [root for root in dict.fromkeys(roots) if not is_installed(root)]
        self._modules: dict[str, ModuleType] = {}
        self._names = {_PACKAGE, *_importable_names(self.roots)}
        invalidate_caches()

    def __deepcopy__(self, memo: Any) -> "Imports":
        return self

    @contextmanager
    def active(self) -> Iterator[None]:
        """Around every call too, since a `forward` may import."""
        if not self.roots:
            yield
            return
        with _LOCK:
            path, hidden, bytecode = sys.path[:], self._taken(), sys.dont_write_bytecode
            sys.path[:0] = map(str, self.roots)
            sys.modules.update(self._modules)
            before = set(sys.modules)
            sys.dont_write_bytecode = True  # or an edit within the same second would go unseen
            try:
                yield
            finally:
                added = [entry for entry in sys.path if entry not in path]
                self._adopt([Path(entry).resolve() for entry in added], before)
                self._modules = self._taken()
                sys.modules.update(hidden)
                sys.path[:] = path + [each for each in added if is_installed(Path(each))]
                sys.dont_write_bytecode = bytecode

    def _adopt(self, added: Sequence[Path], before: set[str]) -> None:
        """Authors often put more of their folders on `sys.path`."""
        if new := [root for root in added if root not in self.roots and not is_installed(root)]:
            self.roots += new
            self._names |= _importable_names(new) - before

    def _taken(self) -> dict[str, ModuleType]:
        ours = [name for name in list(sys.modules) if name.partition(".")[0] in self._names]
        return {name: sys.modules.pop(name) for name in ours}

    def loaded_files(self) -> list[Path]:
        files: list[str | None] = [getattr(module, "__file__", None) for module in self._modules.values()]
        return [Path(file) for file in files if file and Path(file).is_file()]


def import_file(file: Path) -> ModuleType:
    root = package_root(file)
    if root != file.parent:
        return import_module(".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"))
    sys.modules[_PACKAGE] = module_from_spec(ModuleSpec(_PACKAGE, None, is_package=True))
    sys.modules[_PACKAGE].__path__ = [str(root)]
    loader = SourceFileLoader(f"{_PACKAGE}.{file.stem.replace('.', '_')}", str(file))
    module = sys.modules[loader.name] = module_from_spec(spec_from_loader(loader.name, loader))  # type: ignore[arg-type]
    loader.exec_module(module)
    return module


def package_root(file: Path) -> Path:
    return next(folder for folder in file.parents if not (folder / "__init__.py").is_file())


def module_root(module: str, first: Path) -> Path | None:
    """The folder from which a module would be imported."""
    folders = (entry.resolve() for entry in (first, *map(Path, sys.path)))
    return next((folder for folder in folders if _module_file(folder.joinpath(*module.split(".")))), None)


def _module_file(stem: Path) -> Path | None:
    return next((file for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()), None)


def _importable_names(roots: Iterable[Path]) -> set[str]:
    """A folder with no `__init__.py` counts only where no installed package has its name, as in Python."""
    names = set()
    for root in roots:
        names |= {file.stem for file in root.glob("*.py")}
        names |= {file.parent.name for file in root.glob("*/__init__.py")}
        folders = [folder.name for folder in root.glob("*/") if folder.is_dir()]
        names |= {name for name in folders if not any(_module_file(each / name) for each in _libraries())}
    return names - _NEVER_REPLACED


def is_installed(path: Path) -> bool:
    return any(path.resolve().is_relative_to(folder) for folder in _libraries())


@cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [Path(folder).resolve() for folder in folders]
