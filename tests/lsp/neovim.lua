-- Edits a template as a user would, and prints what the editor then holds.
local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function wait(what, holds)
  assert(vim.wait(60000, holds, 10), "timed out waiting for " .. what)
end

local function session()
  local seen = {}
  vim.cmd("edit templates/scale.wgsl.jinja")
  local clients = vim.lsp.get_clients or vim.lsp.get_active_clients
  wait("the server", function() return next(clients()) ~= nil end)

  vim.cmd([[%s/= value;/= \/* é😀 *\/ value * 2f;/]])
  wait("an error", function() return #errors() > 0 end)
  local fault = errors()[1]
  seen.message = fault.message
  seen.underlined = vim.fn.getline(fault.lnum + 1):sub(fault.col + 1, fault.end_col)

  vim.fn.search([[value \* 2f]])
  local position = vim.lsp.util.make_position_params(0, clients()[1].offset_encoding)
  local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/hover", position, 60000))
  seen.hover = answer.result.contents.value

  -- An editor that cannot be asked to open a file is told where the text is.
  vim.lsp.handlers["window/showMessage"] = function(_, result) seen.told = result.message end
  vim.lsp.handlers["window/showDocument"] = nil
  local arguments = { vim.uri_from_bufnr(0), "scale_f16_64.wgsl" }
  local command = { command = "wgslbuild.showVariant", arguments = arguments }
  vim.lsp.buf_request_sync(0, "workspace/executeCommand", command, 60000)
  wait("a message", function() return seen.told ~= nil end)
  seen.rendered = vim.fn.readfile(seen.told:match("is in (.*)"))[1]

  vim.cmd("undo")
  wait("the error to go", function() return #errors() == 0 end)

  vim.fn.search("twice")
  vim.lsp.buf.definition()
  wait("the jump", function() return vim.fn.expand("%:t") ~= "scale.wgsl.jinja" end)
  seen.jumped = { vim.fn.expand("%:t"), vim.fn.line("."), vim.fn.expand("<cword>") }
  return seen
end

local ok, result = pcall(session)
io.stdout:write(ok and vim.json.encode(result) or result)
vim.cmd(ok and "qall!" or "cquit!")
