"""A client for the Millrace service.

>>> with Client("http://localhost:8080") as client:
...     client.jit(lambda x: x @ x.T)(np.eye(3))

Only `Client.jit`, `Client.loop`, `all_sum`, `all_mean` and uploading a pytree need JAX.
"""

from millrace._client import Client, all_mean, all_sum
from millrace._executable import Executable
from millrace._http import MillraceError
from millrace._job import Job, Outfeed, State
from millrace._model import Model
from millrace._values import Buffer

__all__ = [
    "Buffer",
    "Client",
    "Executable",
    "Job",
    "MillraceError",
    "Model",
    "Outfeed",
    "State",
    "all_mean",
    "all_sum",
]
