"""Run notebook cells in this process, as a kernel would, and see what they leave on the page."""

import contextlib
import html
import re

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from evalbook.sections import SECTION_MIME
from evalbook.study import SHIPPED


class Page:
    """`names` are the cells' variables; `outputs` are their displays, as last updated."""

    def __init__(self, shell):
        self.shell, self.names, self._outputs = shell, shell.user_ns, {}

    def run(self, *cells):
        for cell in cells:
            with capture_output() as captured:
                result = self.shell.run_cell(cell)
            result.raise_error()
            for output in captured.outputs:
                self._outputs[output.transient.get("display_id") or len(self._outputs)] = output.data
            if result.result is not None and not hasattr(result.result, "_ipython_display_"):
                self._outputs[len(self._outputs)] = self.shell.display_formatter.format(result.result)[0]
        return self

    @property
    def outputs(self):
        return list(self._outputs.values())

    @property
    def text(self):
        page = "\n".join(each.get("text/html", each.get("text/plain", "")) for each in self.outputs)
        return html.unescape(re.sub(r"<[^>]*>", "", page))

    @property
    def figures(self):
        return [each["image/svg+xml"] for each in self.outputs if "image/svg+xml" in each]

    @property
    def absent(self):
        """The lines of the sections that lack their evidence."""
        return [line for each in self.outputs if (line := each.get(SECTION_MIME, {}).get("absent"))]


@contextlib.contextmanager
def kernel(**names):
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.user_ns.update(names)
    try:
        yield Page(shell)
    finally:
        shell.restore_sys_module_state()
        InteractiveShell.clear_instance()


def run_notebook(name, study_path, out=None):
    """A shipped notebook's page for a study."""
    cells = nbformat.read(SHIPPED / f"{name}.ipynb", 4).cells
    code = [c.source for c in cells if c.cell_type == "code" and "parameters" not in c.metadata.get("tags", ())]
    with kernel(study_path=study_path, out=out) as page:
        return page.run(*code)
