import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import jaxsem
from jaxsem.io.streams import DOWNLOADS


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves stand-ins for both data sets on loopback."""
    served = tmp_path / "served"
    served.mkdir()
    (served / "questions-words.txt").write_text(": f\na b c d\n")
    with zipfile.ZipFile(served / "text8.zip", "w") as archive:
        archive.writestr("text8", " one two one")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAXSEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as http:
        for name, (file, _, _) in list(DOWNLOADS.items()):
            checksum = hashlib.md5((served / file).read_bytes()).hexdigest()
            monkeypatch.setitem(
                DOWNLOADS, name, (file, f"http://127.0.0.1:{http.server_port}/{file}", f"md5:{checksum}")
            )
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_name_is_downloaded_once(server):
    for _ in range(2):
        assert jaxsem.count("text8").words == ("one", "two")
        assert list(jaxsem.read_questions("google").families) == ["f"]
        stop(server)


def test_offline_says_what_to_do(server):
    stop(server)
    with pytest.raises(jaxsem.JaxsemError, match=r"offline, fetch http.*save it as .*questions-words\.txt"):
        jaxsem.read_questions("google")


def test_a_wrong_checksum_keeps_nothing(server, tmp_path):
    (tmp_path / "served" / "text8.zip").write_text("changed")
    with pytest.raises(jaxsem.JaxsemError, match="checksum"):
        jaxsem.count("text8")
    assert not list((tmp_path / "cache").iterdir())
