#!/usr/bin/env python3
# nginx in one process, with no log. It cannot choose a port, so one is reserved for it.
import os
import socket
import time

reserved = socket.socket()
reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
reserved.bind(("127.0.0.1", 0))
address = "%s:%d" % reserved.getsockname()
folder = os.path.join(os.environ["RAMIE_BUILD"], "bench", "nginx-files")
os.makedirs(folder, exist_ok=True)
temporary = "".join(f"{kind}_temp_path temporary;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
with open(f"{folder}/nginx.conf", "w") as settings:
    settings.write(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr error;
        events {{ worker_connections 19000; multi_accept on; }}
        http {{
            {temporary}
            access_log off; server_tokens off; keepalive_requests 1000000000;
            server {{ listen {address} backlog=65535; location / {{ return 200 "Hello, World!"; }} }}
        }}""")
if os.fork():
    os.execv("/usr/sbin/nginx", ["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"])

# The child announces the port once nginx listens on it.
for _ in range(500):
    with socket.socket() as probe:
        if not probe.connect_ex(reserved.getsockname()):
            print(address)
            break
    time.sleep(0.01)
