"""A client for the Millrace service.

>>> with Client("http://localhost:8080") as client:
...     client.jit(lambda x: x @ x.T)(np.eye(3))

Only `Client.jit`, `Client.loop`, `all_sum` and `all_mean` need JAX.
"""

from millrace._client import Client, all_mean, all_sum
from millrace._executable import Executable
from millrace._http import MillraceError
from millrace._job import Job, Outfeed
from millrace._values import Buffer

__all__ = [
    "Buffer",
    "Client",
    "Executable",
    "Job",
    "MillraceError",
    "Outfeed",
    "all_mean",
    "all_sum",
]
