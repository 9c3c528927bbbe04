"""Hashes that change whenever a result could."""

import sys
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import joblib
import pandas as pd
from scipy import sparse

from swar._comparison.table import Table


def table_fingerprint(table: Table) -> str:
    """By content, as a pickled frame or matrix also depends on how it was built."""
    X = table.X
    if isinstance(X, pd.DataFrame):
        rows = pd.util.hash_pandas_object(X, index=False).to_numpy()
        cells: Any = [list(map(str, X.columns)), list(map(str, X.dtypes)), rows]
    elif not isinstance(X, sparse.csr_matrix):
        cells = X
    else:
        cells = [X.shape, X.indptr, X.indices, X.data]
    return fingerprint([cells, table.y, table.groups, table.task, table.fold_of_row])


def fingerprint(value: Any) -> str:
    return str(joblib.hash(_content(value), hash_name="sha1"))


def _content(value: Any) -> Any:
    """Classes and functions count by their code and their package's version, where a pickle holds only a name."""
    if isinstance(value, type):
        methods = [member.__code__ for member in vars(value).values() if isinstance(member, FunctionType)]
        return [_origin(value), _content(methods)]
    if isinstance(value, FunctionType):
        captured = [cell.cell_contents for cell in value.__closure__ or () if cell.cell_contents is not value]
        return [_origin(value), _content([value.__code__, value.__defaults__, value.__kwdefaults__, captured])]
    if isinstance(value, CodeType):
        return [value.co_code, _content([value.co_consts, value.co_names])]
    if isinstance(value, partial):
        return _content([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return _content([value.__func__, value.__self__])
    if hasattr(value, "get_params"):
        return _content([type(value), value.get_params(deep=False)])
    if callable(value) and isinstance(type(value).__call__, FunctionType):
        return _content([type(value), vars(value)])  # such as a scorer, which holds a function
    if isinstance(value, dict):
        return {key: _content(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_content(each) for each in value]
    if isinstance(value, frozenset):  # whose order differs from process to process
        return sorted(map(repr, value))
    return value


def _origin(definition: type | FunctionType) -> str:
    package = sys.modules.get(str(definition.__module__).partition(".")[0])
    return f"{definition.__module__}.{definition.__qualname__} {getattr(package, '__version__', '')}"
