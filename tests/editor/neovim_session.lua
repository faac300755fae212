-- Edits the open spec as a user would, and prints what the editor then holds, as JSON.

local function wait(condition)
  assert(vim.wait(20000, condition, 20), "timed out")
end

local function hints()
  return vim.tbl_map(function(each)
    return each.inlay_hint.label
  end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
end

local seen = {}
wait(function() return #hints() == 1 end)
seen.first_hints = hints()

vim.cmd("normal Go  - max_pol: 2")
wait(function() return #vim.diagnostic.get(0) == 1 end)
local diagnostic = vim.diagnostic.get(0)[1]
seen.diagnostic = { diagnostic.code, diagnostic.lnum, diagnostic.col, diagnostic.end_col }

vim.lsp.buf.code_action({ apply = true })
wait(function() return #vim.diagnostic.get(0) == 0 and #hints() == 2 end)
seen.fixed_line = vim.api.nvim_get_current_line()
seen.last_hints = hints()

vim.api.nvim_win_set_cursor(0, { 4, 5 })
vim.lsp.buf.definition()
wait(function() return vim.fn.expand("%:t") == "parts.yaml" end)
seen.definition = vim.api.nvim_get_current_line()

io.stdout:write(vim.json.encode(seen))
