"""Opens a file in clangd, and prints its diagnostics."""

import json
import subprocess
import sys
from pathlib import Path

file = Path(sys.argv[1]).resolve()
clangd = subprocess.Popen(
    ["clangd-22", "--log=error", "--background-index=false", "--enable-config=false"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
)


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    clangd.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    clangd.stdin.flush()


def receive():
    length = int(clangd.stdout.readline().split()[1])
    clangd.stdout.readline()
    return json.loads(clangd.stdout.read(length))


send(id=0, method="initialize", params={"capabilities": {}})
document = {"uri": file.as_uri(), "languageId": "cpp", "version": 1, "text": file.read_text()}
send(method="textDocument/didOpen", params={"textDocument": document})
while (reply := receive()).get("method") != "textDocument/publishDiagnostics":
    pass
clangd.kill()
clangd.wait()
for diagnostic in reply["params"]["diagnostics"]:
    print(f"{diagnostic['range']['start']['line'] + 1}: {diagnostic['message']}")
print(len(reply["params"]["diagnostics"]), "diagnostics")
