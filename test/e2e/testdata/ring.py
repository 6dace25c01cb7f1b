"""A collective job with no framework: at each step every rank waits for all others.

Files in the working directory steer it: crash-RANK and hang-RANK act once, and
finish ends the run. Rank 0 appends "STEP SIZE" to the file named steps.
A step takes 0.1 s. CHECKPOINT_SECONDS is the time added to each checkpoint.
"""

import os
import socket
import sys
import time
from pathlib import Path

import ballast

ballast.join()
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
checkpoint = Path("checkpoint")
done = int(checkpoint.read_text()) if checkpoint.exists() else 0

if rank == 0:
    server = socket.create_server(address)
    peers = [server.accept()[0] for _ in range(size - 1)]
else:
    peers = []
    while not peers:
        try:
            peers = [socket.create_connection(address)]
        except ConnectionRefusedError:
            time.sleep(0.05)


def receive(peer):
    message = peer.recv(16, socket.MSG_WAITALL)
    if not message:
        # The operator orders crashes by when their reports arrive, which a busy machine blurs.
        time.sleep(0.5)
        sys.exit("a peer has left")
    return int(message)


def save(done):
    if rank == 0:
        # A slow checkpoint shows any rank that starts before it is written.
        time.sleep(float(os.environ.get("CHECKPOINT_SECONDS", "0.3")))
        Path("checkpoint.new").write_text(str(done))
        os.replace("checkpoint.new", checkpoint)


def told(action):
    flag = Path(f"{action}-{rank}")
    if not flag.exists():
        return False
    flag.unlink()
    return True


finished = False
while not finished:
    ballast.step(done, checkpoint=save)
    if told("crash"):
        print("told to crash")
        sys.exit(42)
    time.sleep(600 if told("hang") else 0.1)
    if rank == 0:
        assert all(receive(peer) == done for peer in peers), "the ranks are at different steps"
        finished = Path("finish").exists()
        for peer in peers:
            peer.sendall(b"%16d" % finished)
        with open("steps", "a") as steps:
            print(done, size, file=steps)
    else:
        peers[0].sendall(b"%16d" % done)
        finished = receive(peers[0])
    done += 1
