"""A plain client of `archspec lsp`, which shares no code with the server."""

import json
import queue
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

WHOLE_FILE = {"start": {"line": 0, "character": 0}, "end": {"line": 10**6, "character": 0}}
TIMEOUT = 30


class Client:
    def __init__(self, root, *options, capabilities=None, env=None):
        command = [sys.executable, "-m", "archspec", "lsp", *options]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=root, env=env, **pipes)
        self.inbox, self.numbers = queue.Queue(), count(1)
        self.diagnostics, self.messages, self.versions = {}, [], {}
        threading.Thread(target=self._listen, daemon=True).start()
        folders = [{"uri": Path(root).as_uri(), "name": "root"}]
        self.request("initialize", capabilities=capabilities or {}, workspaceFolders=folders)
        self.notify("initialized")

    def _listen(self):
        output = self.process.stdout
        while header := output.readline():
            length = int(header.removeprefix(b"Content-Length:"))
            while output.readline().strip():
                pass
            self.inbox.put(json.loads(output.read(length)))

    def send(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def notify(self, method, **params):
        self.send(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def request(self, method, **params):
        number = next(self.numbers)
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params or None}
        self.send(json.dumps(message).encode())
        while "method" in (reply := self.receive()) or reply.get("id") != number:
            pass
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def receive(self):
        message = self.inbox.get(timeout=TIMEOUT)
        if message.get("method") == "textDocument/publishDiagnostics":
            self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]
        elif message.get("method") == "window/showMessage":
            self.messages.append(message["params"]["message"])
        return message

    def wait_until(self, condition):
        while not condition():
            self.receive()

    def write(self, path, text):
        """Open the file with this text, or change it to that."""
        uri = path.as_uri()
        self.versions[uri] = self.versions.get(uri, 0) + 1
        document = {"uri": uri, "version": self.versions[uri]}
        if self.versions[uri] == 1:
            document |= {"languageId": "yaml", "text": text}
            self.notify("textDocument/didOpen", textDocument=document)
        else:
            changes = [{"text": text}]
            self.notify("textDocument/didChange", textDocument=document, contentChanges=changes)

    def ask(self, feature, path, **params):
        return self.request(
            f"textDocument/{feature}", textDocument={"uri": path.as_uri()}, **params
        )

    def hints(self, path):
        return self.ask("inlayHint", path, range=WHOLE_FILE)

    def close(self):
        self.request("shutdown")
        self.notify("exit")
        self.process.stdin.close()
        return self.process.wait(TIMEOUT)
