"""As much of a kubelet as `kubectl exec` needs: it runs the command in the folder `pod`, and relays it over SPDY."""

import http.server
import json
import ssl
import struct
import subprocess
import threading
import urllib.parse
import zlib
from typing import Any

# The API server opens its streams in this order, so their compressed headers need not be read.
STATUS, STDIN, STDOUT, STDERR = 1, 3, 5, 7
SYN_STREAM, SYN_REPLY, PING, FIN = 0x80030001, 0x80030002, 0x80030006, 1


class Exec(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def send_frame(self, head: int, payload: bytes, flags: int = 0) -> None:
        with self.sending:
            self.wfile.write(struct.pack("!II", head, flags << 24 | len(payload)) + payload)

    def relay(self, stream: int, pipe: Any) -> None:
        while chunk := pipe.read1():
            self.send_frame(stream, chunk)
        self.send_frame(stream, b"", FIN)

    def report(self, process: Any) -> None:
        errors = threading.Thread(target=self.relay, args=(STDERR, process.stderr))
        errors.start()
        self.relay(STDOUT, process.stdout)
        errors.join()
        cause = {"reason": "ExitCode", "message": str(process.wait())}
        failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [cause]}}
        self.send_frame(STATUS, json.dumps(failure if process.returncode else {"status": "Success"}).encode(), FIN)

    def do_POST(self) -> None:
        path, _, query = self.path.partition("?")
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "SPDY/3.1")
        self.send_header("X-Stream-Protocol-Version", "v4.channel.k8s.io")
        self.end_headers()
        self.sending, self.close_connection, headers = threading.Lock(), True, zlib.compressobj()
        command = ["chroot", "pod", "env", f"PLACE={path}", *urllib.parse.parse_qs(query)["command"]]
        process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        while head := self.rfile.read(8):
            kind, length = struct.unpack("!II", head)
            payload = self.rfile.read(length & 0xFFFFFF)
            if kind == SYN_STREAM:
                self.send_frame(SYN_REPLY, payload[:4] + headers.compress(bytes(4)) + headers.flush(zlib.Z_SYNC_FLUSH))
                if payload[3] == STDERR:
                    threading.Thread(target=self.report, args=(process,)).start()
            elif kind == PING:
                self.send_frame(PING, payload)
            elif kind == STDIN:
                process.stdin.write(payload)
                process.stdin.flush()
                if length >> 24 & FIN:
                    process.stdin.close()

    do_GET = do_POST


server = http.server.ThreadingHTTPServer(("127.0.0.1", 10250), Exec)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
