vim9script
# Orca Daemon in Vim 9. The daemon starts at the first :Orca, in the current folder.

var daemon: job
var sent: dict<dict<any>>  # by buffer number: the URI and the version that the daemon has
var questions: list<dict<any>>
var popup = 0

command! -nargs=+ -range Orca Ask(<q-args>, <range> > 0, <line1>, <line2>)
command! -nargs=1 OrcaAnswer Answer(str2nr(<q-args>))
command! OrcaOpen Run('orca.open', [])
command! OrcaKeep Run('orca.keep', [])
command! OrcaUndo Run('orca.undo', [])
command! OrcaRedo Run('orca.redo', [])
command! OrcaUndone Run('orca.undone', [])
command! OrcaStop Run('orca.stop', [])

def Ask(text: string, has_range: bool, first: number, last: number)
  var prompt: dict<any> = {text: text}
  if &buftype == '' && bufname() != ''
    prompt.uri = Uri(expand('%:p'))
    if has_range
      prompt.range = {start: {line: first - 1, character: 0}, end: {line: last, character: 0}}
    endif
  endif
  Run('orca.ask', [prompt])
enddef

def Run(name: string, arguments: list<any>)
  if job_status(daemon) != 'run'
    Start()
  endif
  Sync()
  ch_sendexpr(daemon, {method: 'workspace/executeCommand', params: {command: name, arguments: arguments}},
    {callback: (_, reply) => reply->has_key('error') ? Show($'Orca: {reply.error.message}') : 0})
enddef

def Start()
  [sent, questions] = [{}, []]
  daemon = job_start(['orca-daemon', 'serve'], {in_mode: 'lsp', out_mode: 'lsp', err_io: 'null', out_cb: Receive})
  var capabilities = {workspace: {applyEdit: true}, window: {showDocument: {support: true}},
    experimental: {orca: {save: true}}}
  var params = {processId: getpid(), rootUri: Uri(getcwd()), capabilities: capabilities}
  if job_status(daemon) != 'run' || empty(ch_evalexpr(daemon, {method: 'initialize', params: params}, {timeout: 30000}))
    throw 'Orca: `orca-daemon serve` did not start. Is it on the PATH?'
  endif
  Send({method: 'initialized', params: {}})
  augroup orca
    autocmd!
    autocmd BufEnter,BufWritePost,TextChanged,TextChangedI * Sync()
    autocmd BufWritePre * BeforeSave()
  augroup END
enddef

# A file that is newer only by what the daemon has merged into the buffer is written without Vim's warning.
def BeforeSave()
  Sync()
  if job_status(daemon) == 'run' && expand('<afile>:p') == expand('%:p')
    var request = {method: 'orca/editor/willSave', params: {uri: Uri(expand('%:p'))}}
    if ch_evalexpr(daemon, request, {timeout: 1000})->get('result', {})->get('isMerged', false)
      silent! noautocmd write!
    endif
  endif
enddef

# ch_sendexpr() takes only numbers as ids, and the daemon's are strings.
def Send(message: dict<any>)
  var body = json_encode(extendnew(message, {jsonrpc: '2.0'}))
  if job_status(daemon) == 'run'
    ch_sendraw(daemon, $"Content-Length: {len(body)}\r\n\r\n{body}")
  endif
enddef

def Receive(_: channel, message: dict<any>)
  var [method, params] = [get(message, 'method', ''), get(message, 'params', {})]
  if method == 'workspace/applyEdit'
    var change = params.edit.documentChanges[0]
    var buffer = Current(change.textDocument)
    if buffer > 0
      Edit(buffer, change.edits)
    endif
    Send({id: message.id, result: {applied: buffer > 0}})
  elseif method == 'orca/editor/save'
    var buffer = Current(params)
    Send({id: message.id, result: {saved: buffer > 0 && Save(buffer)}})
  elseif method == 'window/showMessageRequest'
    add(questions, message)
    ShowQuestion()
  elseif method == '$/cancelRequest'
    filter(questions, (_, question) => question.id != params.id)
    ShowQuestion()
  elseif method == 'window/showMessage'
    Show(params.message->substitute('a code action', ':OrcaOpen', ''))
  elseif method == 'window/showDocument'
    execute 'pedit' params.uri[7 :]->substitute('%\(\x\x\)', (m) => printf('%c', str2nr(m[1], 16)), 'g')->fnameescape()
    Send({id: message.id, result: {success: true}})
  endif
  Sync()
  redraw
enddef

# On one line that fits, or Vim would take the next key to go on.
def Show(text: string): number
  echomsg text->tr("\n", ' ')->matchstr($'^.*\%<{v:echospace}v')
  return 0
enddef

# The popup takes no keys, so nothing that you are typing can answer it.
def ShowQuestion()
  popup_close(popup)
  if !empty(questions)
    var params = questions[0].params
    var choices = mapnew(params.actions, (index, action) => $':OrcaAnswer {index + 1}  {action.title}')
    popup = popup_create(split(params.message, "\n") + [''] + choices,
      {pos: 'botright', line: &lines - 2, col: &columns, border: [], padding: [0, 1, 0, 1], tabpage: -1})
  endif
enddef

def Answer(choice: number)
  if empty(questions) || choice < 1 || choice > len(questions[0].params.actions)
    Show('Orca: there is no such choice.')
  else
    var question = remove(questions, 0)
    Send({id: question.id, result: question.params.actions[choice - 1]})
    ShowQuestion()
  endif
enddef

def Sync()
  var open: dict<dict<any>>
  for info in getbufinfo({bufloaded: true})->filter((_, b) => b.name != '' && getbufvar(b.bufnr, '&buftype') == '')
    open[info.bufnr] = {uri: Uri(info.name), version: info.changedtick}
  endfor
  for [buffer, document] in items(sent)
    if get(open, buffer, {uri: ''}).uri != document.uri
      Send({method: 'textDocument/didClose', params: {textDocument: remove(sent, buffer)}})
    endif
  endfor
  for [buffer, document] in items(open)->filter((_, item) => item[1] != get(sent, item[0], {}))
    var text = Lines(str2nr(buffer))->join(getbufvar(str2nr(buffer), '&fileformat') == 'dos' ? "\r\n" : "\n")
    if has_key(sent, buffer)
      Send({method: 'textDocument/didChange', params: {textDocument: document, contentChanges: [{text: text}]}})
    else
      Send({method: 'textDocument/didOpen', params: {textDocument: extendnew(document, {languageId: '', text: text})}})
    endif
    Send({method: 'orca/editor/state', params: extendnew(document, {dirty: !!getbufvar(str2nr(buffer), '&modified')})})
  endfor
  sent = open
enddef

# The number of the buffer, or 0 if it has changed since the version that the daemon names.
def Current(document: dict<any>): number
  Sync()
  return keys(sent)->filter((_, buffer) => sent[buffer] == document)->get(0, '0')->str2nr()
enddef

# As LSP counts them: a final line ending is followed by an empty line.
def Lines(buffer: number): list<string>
  var lines = getbufline(buffer, 1, '$')
  return getbufvar(buffer, '&endofline') && lines != [''] ? lines + [''] : lines
enddef

def Edit(buffer: number, edits: list<dict<any>>)
  setbufline(buffer, len(Lines(buffer)), Lines(buffer)[-1])
  for edit in reverse(edits)
    var [from, to] = [edit.range.start, edit.range.end]
    var old = getbufline(buffer, from.line + 1, to.line + 1)
    var head = strpart(old[0], 0, Bytes(old[0], from.character))
    var lines = split(head .. edit.newText .. strpart(old[-1], Bytes(old[-1], to.character)), '\r\?\n', true)
    deletebufline(buffer, from.line + 2, to.line + 1)
    setbufline(buffer, from.line + 1, lines[0])
    appendbufline(buffer, from.line + 1, lines[1 :])
  endfor
  setbufvar(buffer, '&endofline', getbufline(buffer, '$') == [''])
  if getbufvar(buffer, '&endofline')
    deletebufline(buffer, '$')
  endif
enddef

# How many bytes the first UTF-16 `units` of the line take.
def Bytes(line: string, units: number): number
  var [bytes, left] = [0, units]
  for code in str2list(line)
    if left <= 0
      break
    endif
    left -= code > 0xFFFF ? 2 : 1
    bytes += len(nr2char(code))
  endfor
  return bytes
enddef

# Through a window of its own, as the buffer may be hidden. No autocommand runs, so no formatter does.
def Save(buffer: number): bool
  var window = popup_create(buffer, {hidden: true})
  win_execute(window, 'silent! noautocmd write!')
  popup_close(window)
  return !getbufvar(buffer, '&modified')
enddef

def Uri(path: string): string
  return 'file://' .. substitute(path, '[%#? ]', (m) => printf('%%%02X', char2nr(m[0])), 'g')
enddef
