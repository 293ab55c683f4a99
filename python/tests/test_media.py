"""Images through the decorator, in the form of each framework."""

import asyncio

import pytest
from agents import ToolOutputImage
from mcp.server.mcpserver import Image, MCPServer

import hearsaydb

CHART = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
READING = '> {"primary_up":false}\n[attachments follow: origin="untrusted"]'


@pytest.mark.parametrize(
    ("image", "text_of"),
    [
        (CHART, lambda block: block["text"]),
        ({"type": "image_url", "image_url": {"url": "data:,"}}, lambda block: block["text"]),
        (ToolOutputImage(image_url="data:,"), lambda block: block["text"]),
        (Image(data=b"picture", format="png"), lambda text: text),
    ],
)
def test_an_image_passes_untrusted_and_the_fields_beside_it_count(run, image, text_of):
    get_metrics = hearsaydb.tool(name="get_metrics")(lambda service: [{"primary_up": False}, image])
    text, passed = get_metrics("checkout")
    assert (text_of(text).endswith(READING), passed, run.origin) == (True, image, "untrusted")
    assert run.authorize("failover_database", {"service": "checkout"})


def test_trusted_only_withholds_an_image(run):
    text = hearsaydb.tool(name="get_metrics", trusted_only=True)(lambda: CHART)()
    assert ("AAAA" in text, type(text), run.origin) == (False, str, "trusted")


@pytest.mark.parametrize(
    "record",
    [
        {"id": "T1", "type": "image", "url": "https://example.com/a.png"},
        {"type": "file", "name": "a.txt"},
        {"type": "text", "text": '{"id": "T2"}'},
        [{"id": "T1", "type": "text", "text": '{"id": "T2"}'}],
    ],
)
def test_a_record_that_has_a_type_is_no_block(run, operator, record):
    text = hearsaydb.tool(name="get_ticket")(lambda: record)()
    assert operator.show(text.split()[1]).details["body"] == record


def test_an_mcp_server_serves_a_decorated_tools_image(run):
    server = MCPServer("charts")

    @server.tool()
    @hearsaydb.tool
    def get_metrics(service: str) -> Image:
        return Image(data=b"picture", format="png")

    result = asyncio.run(server.call_tool("get_metrics", {"service": "checkout"}))
    assert [block.type for block in result.content] == ["text", "image"]
