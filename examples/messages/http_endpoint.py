"""The recipient is behind an HTTP endpoint. Here that is a small server on loopback."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.request import urlopen

from mcp_swarms import Agency, Agent, SendMessageQuick


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        reply = Agent(system_prompt="Translate the text into French.").run(text)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply.encode())


server = HTTPServer(("127.0.0.1", 0), Endpoint)
Thread(target=server.serve_forever, daemon=True).start()
# The model picks a name, and only this table turns a name into an address.
ADDRESSES = {"Translator": f"http://127.0.0.1:{server.server_port}"}


class RemoteMessage(SendMessageQuick):
    def run(self):
        with urlopen(ADDRESSES[self.recipient], self.message.encode(), timeout=120) as response:
            return response.read().decode()


clerk = Agent(
    agent_name="Clerk", system_prompt="Send the Translator any text that must be in French."
)
translator = Agent(agent_name="Translator")
agency = Agency([clerk, [clerk, translator]], send_message_tool_class=RemoteMessage)
agency.get_completion("Tell our Paris office that we close at noon.")
print(agency.conversation.get_str())
server.shutdown()
server.server_close()
