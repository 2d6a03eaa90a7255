"""Lists the named arrays of NumPy, MATLAB, HDF5 and netCDF files. Nothing is ever unpickled."""

import contextlib
import functools
import re
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spectral_gan.formats.sources import Source, Window, require_size_limit, wrap_array

if TYPE_CHECKING:
    import h5py

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".he5", ".nc", ".nc4")
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
NETCDF3_SIGNATURES = (b"CDF\x01", b"CDF\x02")

_MATLAB_NUMERIC_CLASS = re.compile(r"double|single|logical|u?int\d+")

Attributes = Mapping[str, np.ndarray | np.generic | bytes | str]


class Variable(NamedTuple):
    """A named array and the metadata that its container stores with it."""

    source: Source
    attributes: Attributes = types.MappingProxyType({})
    dimensions: tuple[str, ...] = ()  # the name of each axis, or "" for an axis without one
    is_text: bool = False


class Container(NamedTuple):
    """The arrays of a file. A name includes its HDF5 groups (a/b) or MATLAB structs (a.b)."""

    path: Path
    variables: Mapping[str, Variable]
    # Of each HDF5 group by name; the root is "".
    attributes: Mapping[str, Attributes] = types.MappingProxyType({})


def decode_text(value: object) -> str:
    """Returns a string attribute or dataset, which may be bytes or a one-element array."""
    item = np.asarray(value).ravel()[0]
    return item.decode() if isinstance(item, bytes) else str(item)


def open_container(path: Path, stack: contextlib.ExitStack) -> Container:
    """Opens a file of arrays. Their values are read on demand until `stack` is closed."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        values = np.load(path, mmap_mode="r")
        return Container(path, {path.stem: Variable(wrap_array(path, values))})
    if suffix == ".npz":
        return Container(path, dict(_list_npz_variables(path, stack)))
    import h5py

    if suffix == ".mat" and not h5py.is_hdf5(path):
        return Container(path, dict(_list_matlab_variables(path)))
    if _read_prefix(path).startswith(NETCDF3_SIGNATURES):
        return Container(path, dict(_list_netcdf3_variables(path, stack)))
    return _open_hdf5(path, stack.enter_context(h5py.File(path, "r")))


def has_container_signature(path: Path) -> bool:
    """Returns whether a file starts as HDF5 and netCDF files do, whatever its name."""
    return _read_prefix(path).startswith((HDF5_SIGNATURE, *NETCDF3_SIGNATURES))


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(HDF5_SIGNATURE))


def _load_on_demand(path: Path, shape: tuple[int, ...], load: Callable[[], np.ndarray]) -> Source:
    """Returns a source for a format that can only load an array whole."""
    load_once = functools.cache(load)

    def read_window(window: Window) -> np.ndarray:
        require_size_limit(path, shape)
        return load_once()[window]

    return Source(path, shape, read_window)


def _list_npz_variables(path: Path, stack: contextlib.ExitStack) -> Iterator[tuple[str, Variable]]:
    archive = stack.enter_context(np.lib.npyio.NpzFile(stack.enter_context(path.open("rb"))))
    assert archive.zip is not None
    for name in archive:
        with archive.zip.open(f"{name}.npy") as file:
            if np.lib.format.read_magic(file) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        source = _load_on_demand(path, shape, functools.partial(archive.__getitem__, name))
        yield name, Variable(source, is_text=dtype.kind in "SU")


def _list_matlab_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    """Lists the variables of a file in MATLAB's format 5, which versions up to 7.2 write."""
    import scipy.io
    import scipy.sparse

    def load_variable(name: str) -> np.ndarray:
        values = scipy.io.loadmat(path, variable_names=[name])[name]
        return values.toarray() if scipy.sparse.issparse(values) else values

    for name, shape, matlab_class in scipy.io.whosmat(path):
        if _MATLAB_NUMERIC_CLASS.fullmatch(matlab_class):
            load = functools.partial(load_variable, name)
            yield name, Variable(_load_on_demand(path, shape, load))
        elif matlab_class in ("struct", "cell", "char"):
            yield from _flatten_matlab_value(path, name, load_variable(name))


def _flatten_matlab_value(
    path: Path, name: str, values: np.ndarray
) -> Iterator[tuple[str, Variable]]:
    """Lists the numeric arrays and string vectors in a value, and in the fields of a struct."""
    if not isinstance(values, np.ndarray):  # a sparse matrix or an object
        return
    if values.dtype.names and values.size == 1:
        for field in values.dtype.names:
            yield from _flatten_matlab_value(path, f"{name}.{field}", values[field].item())
    elif values.dtype.kind in "biufc":
        yield name, Variable(wrap_array(path, values))
    elif values.dtype.kind in "OU" and values.size > 1:
        cells = [np.asarray(cell) for cell in values.ravel()]
        if all(cell.dtype.kind == "U" and cell.size <= 1 for cell in cells):
            texts = np.array(["".join(cell.ravel()) for cell in cells]).reshape(values.shape)
            yield name, Variable(wrap_array(path, texts), is_text=True)


def _list_netcdf3_variables(
    path: Path, stack: contextlib.ExitStack
) -> Iterator[tuple[str, Variable]]:
    import scipy.io

    file = stack.enter_context(scipy.io.netcdf_file(path))

    def read_window(name: str, window: Window) -> np.ndarray:
        return np.array(file.variables[name].data[window])  # a view would keep the file open

    for name, variable in file.variables.items():
        source = Source(path, variable.shape, functools.partial(read_window, name))
        is_text = variable.typecode() == "c"
        yield name, Variable(source, dict(variable._attributes), variable.dimensions, is_text)


def _open_hdf5(path: Path, file: "h5py.File") -> Container:
    """Lists the datasets of an HDF5 file, which netCDF-4 and MATLAB 7.3 files also are."""
    import h5py

    variables, group_attributes = {}, {"": file.attrs}

    def add_item(name: str, item: "h5py.HLObject") -> None:
        if name.startswith("#"):  # MATLAB's storage for cell arrays and objects
            return
        if isinstance(item, h5py.Group):
            group_attributes[name] = item.attrs
        elif isinstance(item, h5py.Dataset) and item.shape is not None:
            if "MATLAB_class" not in item.attrs:
                variables[name] = _wrap_hdf5_dataset(path, item)
            elif _MATLAB_NUMERIC_CLASS.fullmatch(decode_text(item.attrs["MATLAB_class"])):
                # MATLAB is column-major, so it stores the axes in reverse order.
                source = Source(path, item.shape, item.__getitem__)
                reversed_axes = tuple(reversed(range(item.ndim)))
                variables[name.replace("/", ".")] = Variable(source.transpose_axes(reversed_axes))

    file.visititems(add_item)
    return Container(path, variables, group_attributes)


def _wrap_hdf5_dataset(path: Path, dataset: "h5py.Dataset") -> Variable:
    import h5py

    is_text = h5py.check_string_dtype(dataset.dtype) is not None

    def read_window(window: Window) -> np.ndarray:
        return np.asarray(dataset.asstr("utf-8")[window], str) if is_text else dataset[window]

    if dataset.is_scale:  # a netCDF coordinate variable, which names its own axis
        scale_names = [dataset.name]
    else:
        scale_names = [axis[0].name if axis else "" for axis in dataset.dims]
    dimensions = tuple(name.lstrip("/") for name in scale_names)
    return Variable(Source(path, dataset.shape, read_window), dataset.attrs, dimensions, is_text)
