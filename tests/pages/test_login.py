"""Who gets in, and what a link gives away."""

import json
import os
import pty
import re
import socket
import socketserver
import subprocess
import threading
import urllib.error
import urllib.request

import krige
import pytest
from playwright.sync_api import expect

SPEC = {"name": "private", "objectives": {"y": "minimize"}, "params": {"x": {"type": "float", "low": 0, "high": 1}}}


def status_of(link, path, body=None):
    origin, key = re.match(r"(.*/)#key=(\w+)", link).groups()
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    request = urllib.request.Request(origin + path, body and json.dumps(body).encode(), headers)
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code


def test_the_link_logs_in_and_leaves_no_secret_behind(lab, page):
    lab.serve()
    krige.Study(SPEC)
    link = lab.run("dashboard")
    page.goto(link)
    page.get_by_role("link", name="private").click()
    page.reload()
    expect(page.get_by_text("No trial has completed yet")).to_be_visible()
    assert "key" not in page.url and not page.context.cookies()
    assert lab.connection()["token"] not in link + page.evaluate("JSON.stringify(localStorage)")
    assert status_of(link, "metrics") == 401


def test_a_wrong_link_or_token_is_refused_and_the_right_token_is_not(lab, page):
    lab.serve()
    krige.Study(SPEC)
    wrong = lab.run("dashboard")[:-4] + "zzzz"
    page.goto(wrong)
    expect(page.get_by_text("That link is wrong")).to_be_visible()
    for token in ["guess", "clé"]:
        page.get_by_label("Link or token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is wrong")).to_be_visible()
    assert "private" not in page.content() and status_of(wrong, "api/studies", {"any": 1}) == 401
    page.get_by_label("Link or token").fill(lab.connection()["token"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="private")).to_be_visible()


@pytest.mark.parametrize("by_token", [False, True])
def test_a_read_only_link_shows_no_buttons_and_changes_nothing(lab, page, by_token):
    lab.serve()
    study = krige.Study(SPEC)
    study.ask()
    reader = {
        "KRIGE_ADDRESS": lab.connection()["address"],
        "KRIGE_TOKEN": (lab.folder / ".krige/read-token").read_text(),
    }
    link = lab.run("dashboard private", **reader) if by_token else study.dashboard(read_only=True)
    page.goto(link + "&page=trials")
    expect(page.get_by_role("cell", name="running")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Pause|Queue|Stop"))).to_have_count(0)
    for action in [{"action": "pause"}, {"action": "stop", "id": 1}, {"action": "queue", "params": [["x", "1"]]}]:
        assert status_of(link, "api/act", {"study": "private", "action": action}) == 403
        assert status_of(study.dashboard(), "api/act", {"study": "private", "action": action}) == 200


def test_a_tunnel_to_a_coordinator_with_tls_needs_no_certificate(lab, page):
    lab.serve("--listen 0.0.0.0:0 --advertise localhost")
    link = krige.Study(SPEC).dashboard()
    port = re.search(r":(\d+)/", link)[1]

    def pump(source, sink):
        while data := source.recv(1 << 16):
            sink.sendall(data)

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            far = socket.create_connection(("127.0.0.1", int(port)))
            threading.Thread(target=pump, args=(far, self.request), daemon=True).start()
            pump(self.request, far)

    tunnel = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    tunnel.daemon_threads = True
    threading.Thread(target=tunnel.serve_forever, daemon=True).start()
    page.goto(link.replace(f":{port}/", f":{tunnel.server_address[1]}/"))
    expect(page.get_by_role("heading", name="private")).to_be_visible()
    tunnel.shutdown()


def test_with_no_coordinator_the_command_serves_and_its_key_ends_with_it(lab, page):
    (lab.folder / "s.json").write_text(json.dumps(SPEC))
    lab.run("create s.json")
    server = lab.start("dashboard private", stdout=subprocess.PIPE)
    page.goto(link := server.stdout.readline().strip())
    expect(page.get_by_role("heading", name="private")).to_be_visible()
    server.terminate()
    server.wait()
    expect(page.get_by_text("The coordinator does not answer")).to_be_visible()
    lab.serve(f"--listen {link.split('/')[2]}")
    expect(page.get_by_text("needs a new login")).to_be_visible()


def test_run_prints_the_key_on_a_terminal_and_not_into_a_log(lab, page):
    (lab.folder / "s.json").write_text(json.dumps(SPEC))
    logged = lab.start("run s.json --max-trials 1 -- echo {x}", stderr=subprocess.PIPE).communicate()[1]
    assert "dashboard: http://127.0.0.1:" in logged and "key=" not in logged
    ours, theirs = pty.openpty()
    run = lab.start("run s.json -- sh -c 'sleep 0.2; echo {x}'", stderr=theirs)
    page.goto(next(line.split()[-1] for line in os.fdopen(ours) if "dashboard:" in line))
    expect(page.get_by_text("Best settings")).to_be_visible()
    # Its terminal has been closed by now, and its first trials have been logged there.
    with pytest.raises(subprocess.TimeoutExpired):
        run.wait(2)
