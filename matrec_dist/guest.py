"""Importing libraries without leaving their marks on the caller's process."""

import logging
import os
from importlib import import_module
from types import ModuleType

#: OpenCV sets the first when it is imported, and scikit-learn the others.
VARIABLES = ("LD_LIBRARY_PATH", "KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK")
#: Dask silences these when it is imported, though the caller may be a web server or a notebook.
LOGGERS = ("tornado", "tornado.application", "bokeh")


def import_as_guest(name: str) -> ModuleType:
    """Import a module, and put back the variables and loggers that its libraries change.

    Parameters
    ----------
    name
        The module's full name.

    Returns
    -------
    ModuleType
        The module.
    """
    variables = {variable: os.environ.get(variable) for variable in VARIABLES}
    loggers = [logging.getLogger(logger) for logger in LOGGERS]
    states = [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers]
    try:
        return import_module(name)
    finally:
        for variable, value in variables.items():
            if value is None:
                os.environ.pop(variable, None)
            else:
                os.environ[variable] = value
        for logger, (level, handlers, propagate) in zip(loggers, states, strict=True):
            logger.setLevel(level)
            logger.handlers = handlers
            logger.propagate = propagate
