"""A client of the viewer's routes."""
import http.client
import json
import re
from urllib.parse import urlencode

from support.harness import TIMEOUT_S, wait_until


class Viewer:
    def __init__(self, process, line):
        self.process = process
        match = re.search(r"http://127\.0\.0\.1:(\d+)/\?token=([0-9a-f]{32})$", line)
        assert match, line + process.stderr.read()
        self.address, self.port, self.token = match[0], int(match[1]), match[2]

    def send(self, target, method="GET", **options):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        connection.request(method, target, **options)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, route, method="GET", **parameters):
        named = {name.replace("_", "-"): value for name, value in parameters.items()}
        return self.send(f"/api/{route}?{urlencode({'token': self.token, **named}, doseq=True)}", method)

    def get(self, route, method="GET", status=200, **parameters):
        response = self.ask(route, method, **parameters)
        assert response.status == status, response.body
        return json.loads(response.body)

    def post(self, route, **parameters):
        return self.get(route, "POST", **parameters)

    def await_state(self, **wanted):
        return self.await_reply(lambda state: wanted.items() <= state.items(), "state")

    def await_reply(self, condition, route, **parameters):
        return wait_until(lambda: condition(reply := self.get(route, **parameters)) and reply, route)

    def close(self):
        """Under sanitizers, a clean end also says that nothing leaked."""
        self.process.terminate()
        assert self.process.wait(TIMEOUT_S) == 0, self.process.stderr.read()


def view(judder, *arguments, **options):
    process = judder.start(judder.program, "view", "--no-open", *(arguments or [judder.capture]), **options)
    return Viewer(process, process.stdout.readline())


def boxes(timeline, row):
    """As (name, start, end, count)."""
    return [(timeline["labels"][label]["name"], start, end, count) for start, end, label, count, *_ in row]
