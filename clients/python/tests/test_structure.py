import graphlib
import re
from pathlib import Path

import millrace


def test_no_modules_import_each_other():
    imports = {
        file.stem: re.findall(r"\b_\w+", " ".join(re.findall("from millrace.*", file.read_text())))
        for file in Path(millrace.__file__).parent.glob("*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_executable") < order.index("_jax") < order.index("_client")
