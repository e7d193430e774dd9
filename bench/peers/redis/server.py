#!/usr/bin/env python3
# Redis with no persistence.
import os
import socket
import time

with socket.create_server(("127.0.0.1", 0)) as vacancy:
    address = vacancy.getsockname()

if os.fork():
    os.execvp("redis-server", ["redis-server", "--bind", address[0], "--port", str(address[1]), "--save", "",
                               "--appendonly", "no", "--logfile", "/dev/null"])

for _ in range(1000):
    with socket.socket() as probe:
        if probe.connect_ex(address) == 0:
            print("%s:%d" % address)
            break
    time.sleep(0.01)
