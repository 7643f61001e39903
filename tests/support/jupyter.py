"""A real Jupyter server on loopback, and a notebook open in its Lab or Notebook interface."""

import ast
import json
import os
import secrets
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat

from tests.support.waiting import wait_until

_PANEL = "window.jupyterapp?.shell.currentWidget"


def write_notebook(path, cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    nbformat.write(notebook, path)
    return path


def isolated_environment(home):
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    folders += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {**os.environ, **{name: str(home / name.lower()) for name in folders}, "PATH": path}


class Server:
    def __init__(self, url, token, root):
        self.url, self.token, self.root = url, token, root

    def address(self, route):
        return f"{self.url}{route}?token={self.token}"

    def write(self, cells):
        return write_notebook(self.root / f"{secrets.token_hex(4)}.ipynb", cells).name

    def open(self, page, cells, interface="lab"):
        return Notebook(self, page, self.write(cells), interface)

    def trust(self, name):
        command = [sys.executable, "-m", "jupyter", "trust", str(self.root / name)]
        environment = isolated_environment(self.root.parent)
        subprocess.run(command, env=environment, check=True, capture_output=True)

    def shut_down_kernels(self):
        for kernel in json.loads(self._ask("GET", "api/kernels")):
            self._ask("DELETE", f"api/kernels/{kernel['id']}")

    def _ask(self, method, route):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(self.address(route), method=method)) as reply:
            return reply.read()


@contextmanager
def serve(home):
    root, token, environment = home / "notebooks", secrets.token_hex(16), isolated_environment(home)
    root.mkdir(parents=True)
    settings = Path(environment["JUPYTERLAB_SETTINGS_DIR"], "@jupyterlab", "apputils-extension")
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        "--port=0",
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={root}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        *["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options], env=environment, stdout=log, stderr=log
        )
    try:

        def url():
            assert process.poll() is None, (home / "server.log").read_text()
            for file in Path(environment["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json"):
                if (text := file.read_text()).rstrip().endswith("}"):
                    return json.loads(text)["url"]
            return None

        yield Server(wait_until(url, 120), token, root)
    finally:
        process.terminate()
        process.wait(60)


class Notebook:
    def __init__(self, server, page, name, interface="lab"):
        self.page, self.path = page, server.root / name
        route = f"lab/workspaces/{secrets.token_hex(4)}/tree" if interface == "lab" else "notebooks"
        page.goto(server.address(f"{route}/{name}"))
        self.wait_for_kernel()

    def wait_for_kernel(self):
        self.page.wait_for_function(
            f"{_PANEL}?.sessionContext?.session?.kernel?.status === 'idle'", timeout=120_000
        )

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    def run_all(self):
        self.command("notebook:run-all-cells")
        return self

    def python(self, expression="None", code=""):
        """Run code in the notebook's kernel, and return the value of an expression."""
        reply = self.page.evaluate(
            f"""async ([code, value]) => {{
                const kernel = {_PANEL}.sessionContext.session.kernel;
                const user_expressions = {{ value }};
                const request = {{ code, store_history: false, silent: !code, user_expressions }};
                return (await kernel.requestExecute(request).done).content;
            }}""",
            [code, f"repr({expression})"],
        )
        assert reply["status"] == "ok", reply
        value = reply["user_expressions"]["value"]
        assert value["status"] == "ok", value
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))

    def start(self, code):
        """Run code in the notebook's kernel, and do not wait for it."""
        kernel = f"{_PANEL}.sessionContext.session.kernel"
        self.page.evaluate(f"code => {{ {kernel}.requestExecute({{ code }}) }}", code)

    def save(self):
        self.page.evaluate(f"{_PANEL}.context.save()")
        return nbformat.read(self.path, 4)

    def reload(self):
        self.page.reload()
        self.wait_for_kernel()

    def set_theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(
            f'body[data-jp-theme-name="JupyterLab {name}"]', state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def restart(self):
        self.page.evaluate(f"{_PANEL}.sessionContext.restartKernel()")

    def shut_down(self):
        self.page.evaluate(f"{_PANEL}.sessionContext.shutdown()")
