"""Serving the app: on loopback unless there is a password, and sending nothing out."""

import os
import secrets
import signal
import sys
import tempfile
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from dmsm import DmsmError, Workspace

USER = "dmsm"
MAX_UPLOAD = "200mb"
# The browser itself refuses any font, script or picture from elsewhere.
POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"


class _OwnOriginOnly:
    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_with_policy(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", POLICY)]
            await send(message)

        await self.app(scope, receive, send_with_policy)


async def _refuse_download(url: str, cache_dir: str) -> str:
    raise DmsmError("The app fetches nothing. Upload the file instead.")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def serve(
    workspace: Workspace,
    host: str = "127.0.0.1",
    port: int | None = None,
    password: str | None = None,
    browser: bool = False,
) -> None:
    """Run the app until the process is stopped."""
    middleware = [Middleware(_OwnOriginOnly)]
    if is_loopback(host):  # so that no web page can reach it under a name of its own
        hosts = [host, "localhost", "127.0.0.1", "[::1]"]
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=hosts))
    elif not password:
        raise DmsmError(f"Others can reach {host}, so it needs a password. Set DMSM_PASSWORD.")

    def admit(user: str, typed: str) -> bool:
        return user == USER and secrets.compare_digest(typed.encode(), str(password).encode())

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Gradio serves all of its temporary folder, so the app has one to itself.
    with tempfile.TemporaryDirectory(prefix="dmsm-") as served:
        os.environ.update(GRADIO_TEMP_DIR=served, GRADIO_ANALYTICS_ENABLED="False")
        os.environ.pop("GRADIO_ALLOWED_PATHS", None)

        import gradio

        from .app import THEME, build

        # Gradio would fetch any address that a client passed in the place of a file.
        gradio.processing_utils.async_ssrf_protected_download = _refuse_download
        app = build(workspace, Path(served))
        try:
            _, url, _ = app.launch(
                server_name=host,
                server_port=port,
                auth=admit if password else None,
                auth_message=f"The user name is {USER}.",
                inbrowser=browser,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                run_history=False,
                enable_monitoring=False,
                max_file_size=MAX_UPLOAD,
                footer_links=["api"],
                theme=THEME,
                css_paths=Path(__file__).with_name("style.css"),
                app_kwargs={"middleware": middleware},
                prevent_thread_lock=True,
                quiet=True,
            )
        except OSError:
            raise DmsmError(
                f"Cannot listen on {host}:{port or 7860}. Choose another --port."
            ) from None
        print(f"dmsm is at {url} (Ctrl+C stops it)", flush=True)
        app.block_thread()
