#!/usr/bin/env python3
# nginx in one process, with no log. It cannot choose a port, so it inherits its listener.
import os
import socket

listener = socket.create_server(("127.0.0.1", 0))
listener.setblocking(False)
address = "%s:%d" % listener.getsockname()
folder = os.path.join(os.environ["RAMIE_BUILD"], "bench", "nginx-files")
os.makedirs(folder, exist_ok=True)
temporary = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
with open(f"{folder}/nginx.conf", "w") as settings:
    settings.write(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr error;
        events {{ worker_connections 19000; multi_accept on; }}
        http {{
            {temporary}
            access_log off; server_tokens off; keepalive_requests 1000000000;
            server {{ listen {address} backlog=65535; location / {{ return 200 "Hello, World!"; }} }}
        }}""")
listener.set_inheritable(True)
print(address, flush=True)
os.execve("/usr/sbin/nginx", ["nginx", "-e", "/dev/null", "-p", folder, "-c", "nginx.conf"],
          {"NGINX": f"{listener.fileno()};"})
