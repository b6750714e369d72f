"""Run the README's example and draw its figure: `python docs/figure.py`."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import pyplot

DOCS = Path(__file__).resolve().parent
readme = (DOCS.parent / "README.md").read_text("utf-8")
names: dict = {}
with TemporaryDirectory() as folder, chdir(folder):  # the example writes a report
    exec(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[0], names)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.9), layout="constrained")
names["result"].plot.fit(ax=left).set_ylabel("simulated counts")
names["result"].plot.sensitivity(ax=right)
figure.savefig(DOCS / "sensitivity.png", dpi=130)
