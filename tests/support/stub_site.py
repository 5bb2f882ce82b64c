"""A local HTTP server and synthetic page layouts for crawler tests. None copies a live site."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ssl import SSLContext
from typing import Any, Self, override

type Layout = Callable[[Sequence[tuple[str, str]]], str]


def render_page(body: str, title: str = "谜语大全") -> str:
    """Wrap `body` in navigation and footer boilerplate that resembles riddles."""
    return (
        f'<html><head><meta charset="gb2312"><title>{title}</title>'
        '<script>var a="答案：脚本"</script></head>'
        '<body><div class="top"><a href="/">首页</a> - '
        '<a href="/about.html">关于我们——联系方式</a></div>'
        f"<div>当前位置：首页 &gt; 谜语</div><h2>{title}——精选</h2><div>{body}</div>"
        '<ul><li>1、<a href="/hot.html">为什么大家都爱猜谜？答案：在这里</a></ul>'
        "<div>版权所有 - 谜语网</div><p>联系我们：请写信</body></html>"
    )


def _make_layout(row_template: str, prefix: str = "", suffix: str = "") -> Layout:
    """Return a renderer that fills {n}, {q} and {a} with each number, question and answer."""

    def render_riddles(riddles: Sequence[tuple[str, str]]) -> str:
        rows = (
            row_template.format(n=number, q=escape(question), a=escape(answer))
            for number, (question, answer) in enumerate(riddles, 1)
        )
        return prefix + "".join(rows) + suffix

    return render_riddles


LAYOUTS: dict[str, Layout] = {
    "labelled": _make_layout("<dl><dt>谜面：{q}<dd><b>谜底：</b>{a}</dl>"),
    "unclosed": _make_layout("<p>\u3000\u3000{n}、{q}答案：{a}"),
    "breaks": _make_layout("问：{q}<br>答：{a}<br><br>"),
    "dashes": _make_layout("<p>{n}、{q}——{a}</p>"),
    "table": _make_layout(
        "<tr><td>{n}<td>{q}<td>{a}",
        "<table><tr><td><table><tr><th>序号<th>谜面<th>谜底",
        "</table></table>",
    ),
    "bare table": _make_layout("<tr><td>{q}<td>{a}", "<table>", "</table>"),
    "table of labels": _make_layout("<table><tr><td>问题<td>{q}<tr><td>答案<td>{a}</table>"),
    "hidden": _make_layout(
        '<li>{q}<a href="javascript:show()">查看答案</a><span style="display: none">{a}</span></li>'
    ),
    "hidden by class": _make_layout(
        '<div><p>{n}. {q}</p><p><button>显示答案</button></p><p class="x">{a}</p></div>'
    ),
    "white": _make_layout('<p>{n}、{q}<font color="#ffffff">{a}</font></p>'),
    "details": _make_layout("<p>{n}、{q}</p><details><summary>答案</summary>{a}</details>"),
    "alert": _make_layout(
        """<p>{n}、{q} <input type="button" value="看答案" onclick="alert('{a}')"></p>"""
    ),
    "block": lambda riddles: (
        _make_layout("<p>{n}、{q}</p>")(riddles)
        + _make_layout("<p>{n}、{a}</p>", "<h3>答案</h3>")(riddles)
    ),
}


def build_cmiyu_pages(
    categories: Mapping[str, Sequence[tuple[str, str, str]]], page_size: int = 20
) -> dict[str, str]:
    """Return HTML by path in cmiyu's layout, from (question, answer, note) rows by category."""
    links = "".join(f'<li><a href="/{name}/">{name}</a></li>' for name in categories)
    header = f'<div class="miyuheader"><ul>{links}</ul></div>'
    pages = {"/": render_page(header)}
    for name, riddles in categories.items():
        labels = ("问", "答") if name == "njmy" else ("谜面", "谜底")
        entries = []
        for index, (question, answer, note) in enumerate(riddles):
            path = f"/{name}/{index}.html"
            entries.append(f'<li><a href="{path}"><b>{escape(question[:12])}</b></a></li>')
            tip = f'<div class="zy"><p>小贴士：{escape(note)}</p></div>' if note else ""
            body = f"<h3>{labels[0]}：{escape(question)}</h3><h3>{labels[1]}：{escape(answer)}</h3>"
            pages[path] = render_page(f'{header}{tip}<div class="md">{body}</div>')
        for start in range(0, len(entries), page_size):
            end = start + page_size
            next_link = f'<li class="sy3"><a href="mytid%7D{end}.html">下一页</a></li>'
            pages[f"/{name}/mytid%7D{start}.html" if start else f"/{name}/"] = render_page(
                f'{header}<div class="list"><ul>{"".join(entries[start:end])}</ul></div>'
                f'<div class="pages"><li class="sy3"><a href="never.html">末页</a></li>'
                f"{next_link if end < len(entries) else ''}</div>"
            )
    return pages


class StubSite(ThreadingHTTPServer):
    """An HTTP server that serves `pages` in a background thread and records its requests.

    `pages` maps a path to HTML, to a (status, headers, body) tuple, or to a function that takes
    the path's request count and returns either. HTML is sent as GB18030 under a wrong charset.
    """

    def __init__(
        self, pages: dict[str, Any], host: str = "127.0.0.1", tls_context: SSLContext | None = None
    ) -> None:
        super().__init__((host, 0), _Handler)
        if tls_context:
            self.socket = tls_context.wrap_socket(self.socket, server_side=True)
        self.pages = pages
        self.request_counts: Counter[str] = Counter()
        self.request_log: list[tuple[float, str, str]] = []  # monotonic time, path, User-Agent
        self.url = f"{'https' if tls_context else 'http'}://{host}:{self.server_port}"

    @override
    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    @override
    def __exit__(self, *exc_info: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: StubSite

    def do_GET(self) -> None:
        self.server.request_counts[self.path] += 1
        self.server.request_log.append((time.monotonic(), self.path, self.headers["User-Agent"]))
        page = self.server.pages.get(self.path, (404, {}, b""))
        page = page(self.server.request_counts[self.path]) if callable(page) else page
        status, headers, body = (200, {}, page.encode("gb18030")) if isinstance(page, str) else page
        defaults = {"Content-Type": "text/html; charset=iso-8859-1", "Content-Length": len(body)}
        with suppress(OSError):  # The crawler may disconnect or be killed at any time.
            self.send_response(status)
            for name, value in (defaults | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    @override
    def log_message(self, format: str, *args: object) -> None:
        """Suppress the default access log on stderr."""
