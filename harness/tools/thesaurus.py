"""This module lists what the words of a task may stand for in the names and descriptions of tools.

The words before a row's colon stand for each other. The words after the colon stand for the words before it, but not
the other way round. `_` joins a phrase of two words. Any form of a word will do, as words are compared by stem. Only
the vocabulary of a whole kind of software belongs here, never the name of a tool or server.
"""

# Most tools have one of these verbs, so they say little about which tool is wanted.
COMMON_VERBS = """
create new: add make open start begin set_up initialize initialise init generate build register define establish raise
add append insert: attach put include extend
get retrieve read fetch: load open show see view inspect check display print download obtain look_at examine export dump
list: show see view enumerate browse display all every which
search find query: look look_up lookup locate discover seek grep filter look_for recall
update edit modify patch: change set replace alter amend adjust revise fix correct rewrite tweak mark
write save: store persist dump overwrite record
delete remove: erase drop clear forget discard destroy purge trash wipe rid prune unlink disconnect detach
run execute evaluate: start launch invoke trigger call eval exec kick_off
close stop cancel: quit end exit shut terminate kill abort halt dismiss finish
send post: submit publish notify tell deliver
"""

OTHER_WORDS = """
move rename: relocate transfer mv
copy duplicate clone fork: replicate cp mirror
upload push: attach publish
convert transform: translate turn_into
compare diff difference: change modification delta versus
merge: combine land integrate squash
undo revert reset restore: roll_back rollback unstage recover
switch checkout select: check_out change_to go_to back_to
select choose pick: option
toggle enable disable: turn_on turn_off switch_on switch_off activate deactivate
wait: sleep pause delay until
compress zip gzip archive: shrink pack tar
subscribe watch: follow monitor notification
sync update: refresh synchronize up_to_date
sum calculate: total plus arithmetic math compute
count: how_many
validate verify check: lint
approve review: sign_off accept reject lgtm
login authenticate: log_in sign_in
deploy release: ship roll_out
echo: repeat ping
simulate emulate: fake mock pretend

directory folder: dir mkdir ls rmdir subfolder subdirectory
create: mkdir touch
list: ls inside
delete: rm rmdir
read: cat head tail
file: document doc disk local script
tree recursive: hierarchy nested structure layout outline
child children: nested under inside
info metadata detail: information stat attribute property timestamp about
size: big large small length byte dimension
resize: size dimension viewport width height bigger smaller maximize
content text: body say
multiple batch: several many bulk at_once
permission access allow: permit authorize right
configuration settings: config preference option setup
environment variable: env
image screenshot: picture photo icon png jpg jpeg gif logo graphic
media: image picture photo audio video sound music recording
document page: doc note article wiki
block: paragraph heading section bullet
markdown: md

repository: repo project codebase library
pull_request: pr prs merge_request mr
issue: bug ticket problem defect report feature_request task
comment: reply remark respond feedback discussion thread note annotate
commit revision: hash sha version changeset
log history: past recent lately timeline audit
status: state health ci pipeline progress pass fail
stage: index track
unstaged status: uncommitted untracked dirty
code: source function snippet implementation
label tag: category

user: account member person people profile someone everyone anyone who developer teammate colleague
self: my_own myself identity whoami
organization team workspace: org company group
message: chat dm
email mail: inbox
event: meeting appointment
calendar: schedule agenda
time date: clock today timestamp hour day tomorrow yesterday
timezone: zone utc gmt
current: now today present
invoice payment: bill charge pay
price cost: how_much fee
location address: place coordinate

database table data_source: db spreadsheet collection dataset
row record entry item
property field column: attribute schema
entity node: object person thing vertex
relation edge: relationship link connect connection associate disconnect unlink
memory knowledge: remember recall forget memorize know
observation fact: note detail

browser: web website webpage site chrome firefox chromium safari devtools dom html
url: link site website address uri localhost
navigate: visit go go_to browse load open_up
back previous: return
click: press tap tick button checkbox follow
type fill: enter input write textarea textbox field
key keyboard: shortcut hotkey keystroke hit escape
hover: mouse tooltip mouseover pointer
drag: reorder slide mouse
dialog: alert popup modal confirm prompt
dropdown: combobox menu picker
tab window
screenshot snapshot capture: screen
javascript: js script
console log: warning stdout stderr
network http: request xhr ajax traffic api_call endpoint
error exception: failure crash traceback
process job operation: task
container: docker pod
server host instance: machine vm
metric statistics: stats usage analytics
customer contact: client lead
channel conversation: room thread
secret credential token: password
"""
