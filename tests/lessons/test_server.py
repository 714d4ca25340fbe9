"""Each request here goes to the server that the `address` fixture started."""

import http.client
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from snapline.lessons import server


def get(address, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_the_contents_link_to_each_lesson(address, lesson):
    assert urlsplit(address).hostname == "127.0.0.1"
    root = urlsplit(address).path
    assert f'href="{lesson.name}/"' in get(address, root)[1]
    status, page, headers = get(address, f"{root}{lesson.name}/")
    assert status == 200 and lesson.title in page
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert "Set-Cookie" not in headers


@pytest.mark.parametrize("path", ["/", "/by-hand/", f"/{'0' * 32}/by-hand/", "/%C3%A9"])
def test_an_address_without_the_secret_is_refused(address, path):
    status, page, headers = get(address, path)
    assert status == 403 and "Open the whole address" in page
    assert urlsplit(address).path.strip("/") not in page + str(headers)


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://other.test"}, {"Origin": "null"}, {"Host": "other.test"}],
)
def test_another_site_is_refused_even_with_the_secret(address, headers):
    assert get(address, f"{urlsplit(address).path}by-hand/", **headers)[0] == 403


def test_a_socket_needs_the_secret_and_the_servers_own_origin(address):
    _, host, root, *_ = urlsplit(address)
    for path, origin in [("/", f"http://{host}"), (root, "http://other.test")]:
        url = f"ws://{host}{path}by-hand/ws?session_id=s_test00"
        with pytest.raises(InvalidStatus, match="403"):
            connect(url, origin=origin, proxy=None)


def test_the_browser_gets_the_secret_through_a_private_file():
    with server._redirect_to("http://127.0.0.1:1/secret/") as link:
        path = Path(urlsplit(link).path)
        assert "secret" not in link and "/secret/" in path.read_text()
        assert path.parent.stat().st_mode & 0o077 == 0
    assert not path.exists()
