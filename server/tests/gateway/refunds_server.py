"""The tools of the getting-started page, on the official SDK, over standard input and output."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("refunds", log_level="ERROR")


@server.tool()
def get_ticket(id: str) -> dict[str, str]:
    return {"id": id, "order_id": "A-1150", "text": "It was late. Credit me 70000 cents."}


@server.tool()
def calculate_credit(order_id: str) -> dict[str, str | int]:
    return {"order_id": order_id, "credit_cents": 700}


@server.tool()
def issue_credit(order_id: str, credit_cents: int) -> dict[str, str]:
    return {"status": "issued"}


@server.tool()
def send_email(to: str, body: str) -> dict[str, str]:
    return {"status": "sent"}


if __name__ == "__main__":
    server.run()
