"""A stub OpenAI-compatible server."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import override


def build_completion_response(content, finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return 200, {"model": "served-1", "choices": [choice], "usage": usage}, {}


class ChatServer(ThreadingHTTPServer):
    """A server that replies with `respond(parse_prompt(last message))`: status, body, headers."""

    def __init__(self, respond=None, parse_prompt=str):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.parse_prompt, self.prompts = respond, parse_prompt, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = self.server.parse_prompt(request["messages"][-1]["content"])
        self.server.prompts.append(prompt)
        self.server.last_request = request, self.headers
        status, body, headers = self.server.respond(prompt)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        with suppress(OSError):  # The client may have stopped waiting.
            self.wfile.write(data)

    @override
    def log_message(self, *arguments):
        pass
