"""The life cycle, and an editor that declares no capabilities."""

import subprocess
import sys

from support.lsp_client import PATIENCE, Editor
from support.lsp_projects import INCLUDE, SCALE, TEMPLATE, write_project


def test_every_request_is_answered_and_only_those_in_turn_are_served(workspace):
    write_project(workspace)
    editor = Editor(workspace.root, start=False)

    def refusal(method, **params):
        return editor.response(method, **params)["error"]["code"]

    try:
        editor.type(TEMPLATE)
        assert refusal("textDocument/hover") == refusal("shutdown") == -32002
        assert refusal("initialize", capabilities=7, processId="x") == -32602
        editor.start()
        assert refusal("initialize", capabilities={}) == -32600
        assert refusal("textDocument/hover", position=1) == -32602
        assert refusal("$/nothing") == -32601
        for body, code in ((b"{", -32700), (b"[]", -32600)):
            editor.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            editor.process.stdin.flush()
            assert editor.wait_for(lambda m: m.get("id", 0) is None)["error"]["code"] == code
        editor.request("shutdown")
        assert refusal("textDocument/hover") == refusal("shutdown") == -32600
        editor.notify("exit")
        assert editor.process.wait(PATIENCE) == 0
        assert [message for message in editor.received if "method" in message] == []
    finally:
        editor.__exit__(True)


def test_the_server_ends_with_the_editors_process(workspace):
    editor = Editor(workspace.root, start=False)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        editor.start(pid=parent.pid)
        parent.kill()
    try:
        assert editor.process.wait(PATIENCE) == 1
    finally:
        editor.__exit__(True)


def test_an_editor_gets_only_the_forms_that_it_declares(workspace):
    write_project(workspace)
    with Editor(workspace.root, capabilities={}) as editor:
        hover = editor.ask("hover", TEMPLATE, "Params;")["contents"]
        assert hover["kind"] == "plaintext" and hover["value"].startswith("struct Params")
        struct, member, *_ = editor.ask("documentSymbol", INCLUDE, "struct")
        assert (struct["kind"], member["containerName"]) == (5, "Params")
        assert member["location"]["range"]["start"] == {"line": 1, "character": 2}
        assert max(item["kind"] for item in editor.ask("completion", TEMPLATE, "twice")) <= 18

        start = {"line": 0, "character": 0}
        where = {"range": {"start": start, "end": start}, "context": {"diagnostics": []}}
        command, *_ = editor.ask("codeAction", TEMPLATE, "if", **where)
        editor.request(
            "workspace/executeCommand", command=command["command"], arguments=command["arguments"]
        )
        (told,) = (m for m in editor.received if m.get("method", "").startswith("window/"))
        assert told["method"] == "window/showMessage"
        editor.received.remove(told)

        editor.type(TEMPLATE, SCALE + "{% if false %}\nconst a = 1;\n{% endif %}\nconst twice = 1;")
        found = editor.until(TEMPLATE, lambda found: len(found) == 2)
        assert not any({"tags", "relatedInformation"} & item.keys() for item in found)
        assert any("common.jinja:6: " in item["message"] for item in found)
