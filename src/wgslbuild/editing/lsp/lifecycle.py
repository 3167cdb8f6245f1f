"""The protocol's life cycle, which pygls does not enforce.

Every request gets an answer, and only those between `initialize` and `shutdown` are served.
"""

import json
import os
import sys
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol

_Codes = types.ErrorCodes


class StrictProtocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls calls it for every JSON object. It gives `None` for a message that is refused."""
        if not ("jsonrpc" in data and "method" in data):
            return super().structure_message(data)
        refusal = self._out_of_turn(data["method"])
        if refusal is None:
            try:
                return super().structure_message(data)
            except JsonRpcException:
                if "id" not in data:
                    raise
                refusal = types.ResponseError(_Codes.InvalidParams, "the parameters are malformed")
        if "id" in data:
            self._send_response(data["id"], error=refusal)
        return None

    def handle_message(self, message: Any) -> None:
        if hasattr(message, "jsonrpc"):
            super().handle_message(message)
        elif message is not None:
            self._answer_nobody(_Codes.InvalidRequest, "this is not a JSON-RPC message")

    def refuse_text(self, error: json.JSONDecodeError | UnicodeDecodeError) -> None:
        self._answer_nobody(_Codes.ParseError, str(error))

    def _out_of_turn(self, method: str) -> types.ResponseError | None:
        if method == types.EXIT:
            return None
        if self._shutdown:
            return types.ResponseError(_Codes.InvalidRequest, "the server has been shut down")
        if self._workspace is None and method != types.INITIALIZE:
            return types.ResponseError(_Codes.ServerNotInitialized, "send 'initialize' first")
        if self._workspace is not None and method == types.INITIALIZE:
            return types.ResponseError(_Codes.InvalidRequest, "the server is already initialized")
        return None

    def _answer_nobody(self, code: int, message: str) -> None:
        self._send_data({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}})


def is_running(pid: int) -> bool:
    try:
        if sys.platform == "win32":  # where `os.kill` would send Ctrl-C
            import _winapi

            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
            state = _winapi.WaitForSingleObject(handle, 0)
            _winapi.CloseHandle(handle)
            return state == _winapi.WAIT_TIMEOUT
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
