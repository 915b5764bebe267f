"""A loopback server that speaks every provider's API from one script, written as Messages."""

import json
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-scripted-key-0123456789"
HANG_UP = object()


def message(text=None, verdict="pass", stop="end_turn", blocks=(), **fields):
    text = json.dumps({"explanation": "Scripted.", "verdict": verdict}) if text is None else text
    body = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "judge-1-20270101",
        "content": [*blocks, {"type": "text", "text": text}],
        "stop_reason": stop,
        "usage": {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 7},
    }
    return 200, body | fields, {}


def error(status, words="Scripted error.", code=None, **headers):
    body = {"type": "error", "error": {"type": "api_error", "message": words, "code": code}}
    return status, body, {"retry-after-ms": "1"} | headers


def number(request):
    """Which of `numbered_items` a request is about."""
    return int(re.search(r"Answer (\d+)\.", request["messages"][-1]["content"])[1])


def as_chat_completion(answer):
    """A scripted message as OpenAI would send it. Anything else stays as it is."""
    if answer is HANG_UP or not (isinstance(answer[1], dict) and "stop_reason" in answer[1]):
        return answer
    status, body, headers = answer
    finishes = {"end_turn": "stop", "max_tokens": "length", "refusal": "content_filter"}
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": body["content"][-1]["text"], "refusal": None},
        "finish_reason": finishes[body["stop_reason"]],
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    return status, {"model": body["model"], "choices": [choice], "usage": usage}, headers


class ScriptedApi(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda request: message()
        self.requests = []
        self.received = []  # the path and headers of each POST
        self.batches = {}
        self.batches_ended = False
        self.refuse_batch = lambda requests: None
        self.confirm_batch = True
        self.batch_result = lambda params: {"type": "succeeded", "message": self.script(params)[1]}
        self.released = threading.Event()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""

    def batch(self, id):
        count = len(self.batches[id])
        return {
            "id": id,
            "type": "message_batch",
            "created_at": datetime.now(UTC).isoformat(),
            "processing_status": "ended" if self.batches_ended else "in_progress",
            "request_counts": dict.fromkeys(("succeeded", "errored", "canceled", "expired"), 0)
            | {"processing": count},
            "results_url": f"{self.url}/results/{id}" if self.batches_ended else None,
        }

    def post(self, path, body):
        if path != "/v1/messages/batches":
            self.requests.append(body)
            answer = self.script(body)
            return as_chat_completion(answer) if path.endswith("/completions") else answer
        if refusal := self.refuse_batch(body["requests"]):
            return refusal
        id = f"msgbatch_{len(self.batches)}"
        self.batches[id] = body["requests"]
        return (200, self.batch(id), {}) if self.confirm_batch else HANG_UP

    def get(self, path):
        id = path.rpartition("/")[2]
        if path == "/v1/messages/batches":
            return 200, {"data": [*map(self.batch, reversed(self.batches))], "has_more": False}, {}
        if id not in self.batches:
            return error(404)
        if not path.startswith("/results/"):
            return 200, self.batch(id), {}
        lines = [
            json.dumps({"custom_id": one["custom_id"], "result": self.batch_result(one["params"])})
            for one in reversed(self.batches[id])
        ]
        return 200, "\n".join(lines), {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.received.append((self.path, self.headers))
        self.reply(self.server.post(self.path, body))

    def do_GET(self):
        self.reply(self.server.get(self.path.partition("?")[0]))

    def reply(self, answer):
        if answer is HANG_UP:
            self.close_connection = True
            return
        status, body, headers = answer
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        sent = {"content-type": "application/json", "content-length": len(data)} | headers
        for name, value in sent.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *words):
        """Quiet."""
