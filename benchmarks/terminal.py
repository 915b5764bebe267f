"""Drive a program through a real pseudo-terminal, as a person's terminal would. Unix only."""

import os
import select
import signal
import subprocess
import termios
import time

import pyte


class Terminal:
    """Use it in a `with` block. `received` holds every byte that the program has sent."""

    def __init__(self, command, size=(80, 24), env=None, cwd=None):
        self._fd, child = os.openpty()
        ours = {name: os.environ[name] for name in os.environ.keys() - {"COLUMNS", "LINES"}}
        self.received = bytearray()
        self._screen = pyte.Screen(*size)
        self.resize(*size)
        self._stream, self._emulated, self._sent_at = pyte.ByteStream(self._screen), 0, 0
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env=ours | {"TERM": "xterm-256color"} | (env or {}),
            cwd=cwd,
            preexec_fn=lambda: os.login_tty(child),
            pass_fds=[child],
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.hang_up()

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        termios.tcsetwinsize(self._fd, (rows, columns))

    def send(self, keys):
        """Type, and return the time at which it was typed."""
        self._sent_at, now = len(self.received), time.perf_counter()
        os.write(self._fd, keys.encode())
        return now

    def _read(self, seconds):
        """Take in what comes within the time. False once the program has let go."""
        if not select.select([self._fd], [], [], max(0, seconds))[0]:
            return True
        try:
            chunk = os.read(self._fd, 1 << 16)
        except OSError:
            return False
        self.received += chunk
        return bool(chunk)

    def pause(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0 and self._read(left):
            pass

    def _wait(self, happened, what, timeout):
        end = time.perf_counter() + timeout
        while not happened():
            left = end - time.perf_counter()
            if left < 0 or not self._read(left):
                raise TimeoutError(f"{what!r} did not appear. The screen holds:\n{self.text}")
        return time.perf_counter()

    def wait_for_bytes(self, marker, timeout=30):
        """The time at which this was sent since the last key. Quick enough to measure with."""
        return self._wait(lambda: self.received.find(marker, self._sent_at) >= 0, marker, timeout)

    def wait_for(self, text, timeout=30):
        """Wait until the screen shows this."""
        return self._wait(lambda: text in self.text, text, timeout)

    @property
    def text(self):
        self._stream.feed(bytes(self.received[self._emulated :]))
        self._emulated = len(self.received)
        return "\n".join(line.rstrip() for line in self._screen.display)

    def exit_code(self, timeout=30):
        self.pause(timeout)
        return self.process.wait(timeout)

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def hang_up(self):
        """What a dropped SSH connection does."""
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1
