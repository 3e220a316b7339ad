"""Writes the files of this folder. Needs numpy, ml_dtypes and safetensors."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

HERE = Path(__file__).parent
COUNTING = np.arange(24).reshape(2, 3, 4)

for version in (1, 2, 3):
    with open(HERE / f"version-{version}.npy", "wb") as file:
        np.lib.format.write_array(file, COUNTING.astype("<f4"), (version, 0))
np.save(HERE / "big-endian.npy", COUNTING.astype(">f4"))
np.save(HERE / "fortran.npy", np.asfortranarray(COUNTING.astype("<f4")))
np.save(HERE / "big-fortran-complex.npy", np.asfortranarray(np.array([[1 + 2j, 3], [4j, -5]], ">c8")))
np.save(HERE / "big-short.npy", np.array([-2, 258], ">i2"))
np.save(HERE / "scalar.npy", np.uint64(2**64 - 1))
np.save(HERE / "empty.npy", np.zeros((2, 0), bool))
for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "int4"):
    np.save(HERE / f"{name}.npy", np.array([-1, 2], getattr(ml_dtypes, name)))
np.save(HERE / "pickled.npy", np.array([{}], object))
np.save(HERE / "structured.npy", np.zeros(1, [("a", "f4")]))

PAIR = {"arr_1": np.array([1.5, -2], "f8"), "arr_0": np.array([[True, False]])}
np.savez(HERE / "stored.npz", **PAIR)
np.savez_compressed(HERE / "deflated.npz", **PAIR)
for name, save in (("piped", np.savez), ("piped-deflated", np.savez_compressed)):
    with (
        open(HERE / f"{name}.npz", "wb") as file,
        subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=file) as cat,
    ):
        save(cat.stdin, **PAIR)
save_file(PAIR, HERE / "pair.safetensors", {"format": "np"})
save_file({"w": np.array([2, 3], "f4"), "b": np.array([10, 20], "f4")}, HERE / "weights.safetensors")
