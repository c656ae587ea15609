"""Asks this user's running Jupyter servers whether a notebook is open in a browser."""

import json
import urllib.request
from pathlib import Path
from typing import Any

_ANSWER_SECONDS = 5


def is_open(notebook: Path) -> bool:
    """Closing a tab leaves its kernel running, so it is the kernel's connections that tell."""
    from jupyter_server.serverapp import list_running_servers

    return any(
        (session["kernel"] or {}).get("connections")
        and Path(server["root_dir"], session["path"]).resolve() == notebook.resolve()
        for server in list_running_servers()
        if notebook.resolve().is_relative_to(Path(server["root_dir"]).resolve())
        for session in _sessions(server)
    )


def _sessions(server: dict[str, Any]) -> list[dict[str, Any]]:
    request = urllib.request.Request(
        f"{server['url']}api/sessions", headers={"Authorization": f"token {server['token']}"}
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # the token is not for a proxy
    try:
        with direct.open(request, timeout=_ANSWER_SECONDS) as reply:
            return list(json.load(reply))
    except (OSError, ValueError):
        return []
