"""An MCP server on standard input and output, with each shape of result."""

import json

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("on call", log_level="CRITICAL")


@server.tool()
def get_metrics(service: str) -> dict[str, bool]:
    if service == "nowhere":
        raise ToolError(json.dumps({"primary_up": False}))
    return {"primary_up": False}


@server.tool(structured_output=False)
def get_order(order: str):
    return [{"total": 18}, {"total": 19}]


@server.tool(structured_output=False)
def get_ticket(service: str):
    return [{"id": "T1"}, Image(data=b"picture", format="png")]


@server.tool()
def failover_database(service: str) -> str:
    return "failed over"


@server.tool()
def delete_volume(service: str) -> str:
    return "deleted"


@server.tool()
def drop_table(service: str) -> str:
    return "dropped"


server.run()
