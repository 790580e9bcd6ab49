"""The local server answers only the browser that has its link."""

import os
import queue
import socket
import sys
from urllib.parse import urlsplit

import httpx
import pytest

from bladderwall.errors import UsageError
from bladderwall.review.serving import open_in_browser, page_app, serving


@pytest.fixture(scope="module")
def link():
    app = page_app("review.html")
    app.post("/api/change")(lambda: "changed")
    with serving(app) as link:
        yield link


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


def test_the_link_opens_a_page_that_may_load_nothing_from_elsewhere(client, link):
    page = client.get(link)
    assert "bladderwall review" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"
    assert client.get(f"{link}static/js/review.js").headers["content-type"].startswith("text/javascript")


def link_for_browser(link, monkeypatch):
    given = queue.Queue()
    monkeypatch.setattr("webbrowser.open", given.put)
    open_in_browser(link)
    return given.get(timeout=60)


def test_a_browser_is_started_with_a_link_that_works_only_once(client, link, monkeypatch):
    once = link_for_browser(link, monkeypatch)
    assert urlsplit(link).path.strip("/") not in once
    assert str(client.get(once, follow_redirects=True).url) == link
    assert client.get(once).status_code == 403


@pytest.mark.parametrize("path", ["/", "/static/base.css", "/{wrong}/", "/{token}x/", "/x/{token}/", "/é/"])
def test_without_the_token_nothing_is_served(client, link, path):
    parts = urlsplit(link)
    token = parts.path.strip("/")
    refused = client.get(f"http://{parts.netloc}{path.format(token=token, wrong=token[::-1])}")
    assert refused.status_code == 403
    assert token not in refused.text


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Origin", "http://127.0.0.1:{port}", 200),
        ("Host", "localhost:{port}", 200),
        ("Origin", "https://other.example", 403),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "null", 403),
        ("Host", "other.example:{port}", 403),
        ("Host", "127.0.0.1.other.example:{port}", 403),
    ],
)
def test_other_origins_and_hosts_are_refused_even_with_the_token(client, link, header, value, status):
    answer = client.post(f"{link}api/change", headers={header: value.format(port=urlsplit(link).port)})
    assert answer.status_code == status
    assert "access-control-allow-origin" not in answer.headers


@pytest.mark.parametrize("path", ["static/..%2Fguard.py", "static/js/%2E%2E/%2E%2E/app.py", "docs", "openapi.json"])
def test_only_the_pages_are_served(client, link, path):
    assert client.get(link + path).status_code == 404


def test_it_listens_on_loopback_with_a_new_token_each_time(link, monkeypatch):
    made, create = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address: made.append(create(address)) or made[0])
    with serving(page_app("review.html")) as second:
        assert made[0].getsockname() == ("127.0.0.1", urlsplit(second).port)
    assert urlsplit(second).path != urlsplit(link).path


def test_a_port_in_use_is_explained(link):
    with pytest.raises(UsageError, match="Name another"), serving(page_app("review.html"), port=urlsplit(link).port):
        pass


if sys.platform == "linux":  # only there do all users see a browser's arguments

    def test_another_user_who_is_quicker_than_the_browser_gets_nothing_and_spoils_nothing(client, monkeypatch):
        with serving(page_app("review.html")) as link:
            once = link_for_browser(link, monkeypatch)
            with monkeypatch.context() as patch:
                patch.setattr(os, "geteuid", lambda: os.getuid() + 1)  # so the client is not the server's user
                assert client.get(once).status_code == 403
            assert str(client.get(once, follow_redirects=True).url) == link
