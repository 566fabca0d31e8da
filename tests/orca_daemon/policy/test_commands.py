"""These tests check the policy's decision for each command. No command is really run."""

import shutil

import pytest

from orca_daemon.common.launch import Launch
from orca_daemon.policy import named_files
from orca_daemon.policy.grants import Grant, Grants
from support.git import commit_all

GRANTED = ["git status", "git log", "pytest -q", "grep x a.txt", "wc -l", "echo hi", "npm test", "python build.py"]
GRANTED += ["rm -f out.o", "curl http://localhost/a", "find . -name x", "uv run pytest", "cat a.txt"]
GRANTED += ["python -m pytest", "npx tsc", "sed -n 1p a.txt", "printf x", "git commit", "cp a b", "sqlite3 app.db"]

PASS = [
    "sed -n '5,9p;20,$p' src/*.py",
    "printf '%-8s\\n' a b",
    "git commit -m \"$(cat <<'EOF'\nfix(a): don't `x`\nEOF\n)\"",
    "cd src && git commit -F - <<'EOF'\ntext\nEOF",
    "git log @{u}.. -- *.py",
    "set -euo pipefail; export CI=1; test -f a.txt && pytest",
    '[[ -d "src" ]] && echo ${PIPESTATUS[0]}',
    "cp .git/config copy",
    "cat *.md",
    "git status",
    "git status --short src",
    "git --no-pager log -5",
    "  git   'status' ",
    'g"i"t st\\atus',
    "git status # && git push",
    "git status \\\n  --short",
    "pytest tests/test_a.py -k 'a and b' -x",
    "pytest *.py",
    "git status && git log; pytest || echo failed",
    "git status\ngit log\n",
    "git log | grep fix | wc -l",
    "(git status; git log) | wc -l",
    "{ git status; }",
    "echo $(git status) `git log`",
    'echo "now: $(git status | wc -l) in $PWD ${HOME}"',
    "echo '$(git push)'",
    "grep -f <(git log) a.txt",
    "pytest 2>&1 | grep FAIL",
    "pytest >/dev/null 2>/dev/null",
    "wc -l < a.txt",
    "wc -l <<< 'some text'",
    "wc -l <<'EOF'\n$(git push)\nEOF",
    "CI=1 npm test",
    "env NO_COLOR=1 pytest",
    "timeout 30 pytest",
    "time nice -n 5 pytest",
    "sh -c 'git status && pytest'",
    "bash -ec \"env sh -c 'git log'\"",
    "git status | xargs wc -l",
    "find . -name '*.py' | xargs -I{} grep x {}",
    "for f in a b; do wc -l $f; done",
    "if [ -f a.txt ]; then pytest; else echo no; fi",
    "cd src && pytest",
    "cd . && python build.py",
    "python build.py | wc -l",
    "rm -f 'out.o'",
    "curl http://localhost/a",
    "uv run pytest",
    "cat .env.example",
    "cd src && python -m pytest -k 'a or b' 2>&1 | wc -l",
    "npx tsc --noEmit",
    "uv run pytest -x tests",
    "curl -sS -X POST -H 'Accept: x' -d '{}' -o /dev/null http://localhost/b?x=1",
    "for t in a b; do python -m pytest tests/$t.py; done",
    'for c in status log; do echo "== $c"; git $c; done',
    'for f in src/*.py; do git log -1 $f; cat "$f"; done',
    "grep -rn x src",
    "grep -rn --include='*.py' x .",
]
ASK = [
    'cat "$=HOME/.ssh/id_rsa"',
    "cat a.txt >!/dev/null",
    "python -m pip install x",
    "npx other",
    "sed -n '1e touch x' a.txt",
    "sed -n 1p -i a.txt",
    "printf -v PATH .; pytest",
    "printf %n PATH; pytest",
    "export node_options=x; npm test",
    "echo ${a[$(touch x)]}",
    "echo hi >&'$(touch x)'",
    "echo hi >&\u0662",
    "rm -f out.o -2>/dev/null",
    "echo \"$(cat <<'E'\nE) $(touch x)\nE\n)\"",
    'echo "é',
    "find . -{delete,print}",
    "git log $(echo --output=a.txt)",
    "echo 'drop table t' | sqlite3 app.db",
    "cat .e*",
    'cat "$HOME/project/.env"',
    "git log HEAD:.env",
    "grep --file=.env a.txt",
    "cp a.txt .git/hooks/pre-commit",
    "cp --target-directory=.orca config.toml",
    "git push",
    "git",
    "git -C /elsewhere status",
    "git -c core.pager=evil status",
    "git log --output=a.txt",
    "./git status",
    "npm publish",
    "git status && git push",
    "git status; touch x",
    "git status\ntouch x",
    "git status\n\\\ntouch x",
    "git status & touch x",
    "git status | sh",
    "git status $(touch x)",
    "git status `touch x`",
    'git status "$(touch x)"',
    "git status <(touch x)",
    'echo "${x:-$(touch x)}"',
    "echo $((1 + 2))",
    "echo `echo \\`touch x\\``",
    "echo a#b; touch x",
    "git status > x",
    "git status >> a.txt",
    "git status &> x",
    "git status >& x",
    "> a.txt git status",
    "git > /dev/null push",
    "git status > $FILE",
    "git status > /dev/tcp/localhost/80",
    "wc -l < .env",
    "wc -l < ../top.txt",
    "cat .env",
    "cat innocent.txt",
    "wc -l <<EOF\n$(touch x)\nEOF",
    "wc -l <<EOF\n`touch x`\nEOF",
    "wc -l <<'EOF' | sh\ntouch x\nEOF",
    "git $(echo push)",
    "git {push,status}",
    "$PROGRAM status",
    "gi? status",
    "PATH=. git status",
    "PATH=.; git status",
    "for PATH in .; do git status; done",
    "export PATH=.; git status",
    "LD_PRELOAD=x.so pytest",
    "env GIT_PAGER=evil git log",
    "env touch x",
    "env -S 'touch x'",
    "env",
    "xargs touch",
    "echo push | xargs git",
    "echo x | xargs rm -f out.o",
    "echo x | xargs -I{} sh -c 'echo {}'",
    "sh -c 'git push'",
    'sh -c "$CODE"',
    "sh script.sh",
    "sudo git status",
    "eval 'git status'",
    "git() { touch x; }; git status",
    "find . -delete",
    "find . -exec touch x \\;",
    "python other.py",
    "python build.py --more",
    "python -c 'print(1)'",
    "cd src && python build.py",
    "cd .. && pytest",
    "cd out && pytest",
    "rm -f other.o",
    "rm -f out.o a.txt",
    "curl http://localhost:81/a",
    "curl http://localhost:80@elsewhere.example/",
    "curl -L http://localhost/a",
    "curl -d @a.txt http://localhost/a",
    "curl -o x http://localhost/a",
    "curl http://localhost/a http://elsewhere.example",
    "python -m timeit 'print(1)'",
    "uv run --with x pytest",
    "for c in status push; do git $c; done",
    "for c in status; do c=push; git $c; done",
    "for c in 'log --output=x'; do git $c; done",
    "uv run python",
    "git status 'unclosed",
    "git status\r\ntouch x",
    "git status\u00a0x",
    "(" * 500 + "git status" + ")" * 500,
]


async def test_what_grants_cover(judge):
    for command in GRANTED:
        await judge.grant("shell", command=command)
    wrong = [c for c in PASS if await judge.verdict("shell", command=c) != "passes"]
    wrong += [c for c in ASK if await judge.verdict("shell", command=c) != "asks"]
    assert wrong == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("git status -s", "`git status` with any arguments"),
        ("mkdir -p a && ls", "`mkdir` with any arguments, `ls` with any arguments"),
        ("python3.12 x.py 'a b'", "exactly `python3.12 x.py 'a b'`"),
        ("rm $(ls)", "`ls` with any arguments, exactly `rm $(ls)`"),
        ("bash <<'E'\nls\nE", "exactly `bash <<'E'\nls\nE`"),
    ],
)
async def test_a_lasting_yes_says_what_it_covers_and_then_covers_it(judge, command, words):
    assert await judge.grant("shell", command=command) == words
    assert await judge.verdict("shell", command=command) == "passes"


async def test_what_cannot_be_parsed_asks_every_time(judge):
    assert await judge.grant("shell", command="echo $((1))") is None
    assert await judge.verdict("shell", command="echo $((1))") == "asks"


READ_ONLY = ["ls -la src", "pwd", "cat a.txt | head -n 5", "git status -s", "git diff --stat HEAD~1", "cd src && ls"]
READ_ONLY += ["git log --oneline -n 3 -- src", "git show HEAD:a.txt", "grep -n x src/a.py", "echo .env"]
READ_ONLY += ["sed -n '/^def [a-z]/,/^$/p' a.txt"]
READ_ONLY += ["sed -n 1,9p a.txt", "git branch --show-current", "git log --format=%h", 'echo "exit: $?"']
READ_ONLY += [
    "ls *.txt",
    "ls .env",
    "rg -C2 x src",
    "rg -g '*.py' x",
    "find . -name '*.py'",
    "which git",
    "grep -r x src",
]
READ_ONLY += ["python --version", "grep -n '.env' a.txt", "cat src/{a,b}.py", "find src -type f | sort | xargs cat"]
READ_ONLY += ["for f in src/*.py; do head -3 $f; done", "wc -l $(git ls-files)", "git stash list", "echo src/*"]
NOT_READ_ONLY = [
    "rg x",
    "rg --pre cat x src",
    "find . -delete",
    "find .. -name x",
    "ls ../*",
    "echo ~/*",
    "cat .*/top.txt",
    "sort -o a.txt a.txt",
    "uniq a.txt b.txt",
    "git ls-files | xargs cat",
    "cat .env",
    "cat innocent.txt",
    "cat ../top.txt",
    "ls out",
    "ls ~",
    "cat /etc/hosts",
    "cat .e*",
    "cat $X",
]
NOT_READ_ONLY += ["grep -r x .", "grep -f/etc/hosts a.txt", "git show HEAD:.env", "git log -L1,9:.env", "tail -f a.txt"]
NOT_READ_ONLY += [
    "git diff --output=x",
    "git diff a.txt /etc/hosts",
    "git branch -D x",
    "git branch x",
    "sed -n 1p ../top.txt",
    "sed -n '/a/w x/p' a.txt",
    "sed -n '/[]/p;/]/p' a.txt",
    "sed -n '/a/,/b/e' a.txt",
    "echo $TOKEN",
    "ls > x",
    "./ls",
    "cd keys; cat id_rsa",
]


async def test_read_only_commands_pass_only_in_a_trusted_workspace(judge):
    assert [c for c in READ_ONLY if await judge.verdict("shell", command=c) != "asks"] == []
    judge.configure(trusted=True)
    assert [c for c in READ_ONLY if await judge.verdict("shell", command=c) != "passes"] == []
    assert [c for c in NOT_READ_ONLY if await judge.verdict("shell", command=c) != "asks"] == []


async def test_files_that_the_agent_could_write_do_not_ride_on_the_read_only_list(judge, monkeypatch):
    judge.configure(trusted=True, mode="edit")
    (judge.root / "src" / "HEAD").write_text("ref: refs/heads/main\n")
    assert await judge.verdict("shell", command="cd src && git status") == "asks"
    assert await judge.verdict("shell", command="echo x > a.txt") == "asks"
    (judge.root / "src" / "ls").touch(0o755)
    monkeypatch.setenv("PATH", str(judge.root / "src"), prepend=":")
    assert await judge.verdict("shell", command="ls") == "asks"


@pytest.mark.parametrize("mode", ["ask", "edit", "auto"])
async def test_a_deny_rule_wins_in_every_mode(judge, mode):
    judge.configure(mode=mode, allow={"commands": ["git", "cat"]}, deny={"commands": ["git push *"], "read": ["src"]})
    denied = ["git push", "/usr/bin/git -C . push -f", "ls && env X=1 git 'push'", "sh -c 'git push'", "sudo git push"]
    denied += ["eval 'git push'", "echo $((1)); git push", "git $(echo push)", "echo `git push`", "cat src/a.py"]
    assert [c for c in denied if await judge.verdict("shell", command=c) != "denied"] == []
    assert await judge.verdict("shell", command="git pull") == "passes"
    assert await judge.verdict("shell", command="$X") == ("denied" if mode == "auto" else "asks")


async def test_deny_rules_as_people_write_them(judge):
    judge.configure(mode="auto", deny={"commands": ["git push*", "rm -rf"], "read": ["src"], "write": ["*.lock"]})
    denied = ["git push", "git -C . $(echo push)", "cat src/*.py", "cd keys/../src && cat a.py", "mv x uv.lock"]
    assert [c for c in denied if await judge.verdict("shell", command=c) != "denied"] == []
    for command in ("rm *.o", "git log $(git rev-parse HEAD)", "cp uv.lock x"):
        assert await judge.verdict("shell", command=command) == "passes"


async def test_a_rule_for_a_folder_of_programs_covers_no_others(judge):
    judge.configure(allow={"commands": ["./scripts/*"]}, deny={"commands": ["./deploy/*"]})
    verdicts = {"./scripts/a": "passes", "./scripts/../a": "asks", "deploy/a": "denied", "ls": "asks"}
    assert {command: await judge.verdict("shell", command=command) for command in verdicts} == verdicts


async def test_an_allow_rule_covers_what_starts_with_its_words(judge):
    judge.configure(allow={"commands": ["python -m pytest", "make:*"]})
    for command in ("python -m pytest -x tests", "make lint", "CI=1 make"):
        assert await judge.verdict("shell", command=command) == "passes"
    for command in ("python -m pip install x", "make; ls", "PATH=. make", "make > log", "makeover"):
        assert await judge.verdict("shell", command=command) == "asks"


async def test_powershell_is_understood_only_as_plain_words(judge, monkeypatch):
    monkeypatch.setattr("harness.platform.system.SHELL_NAME", "PowerShell")
    await judge.grant("shell", command="git status")
    assert await judge.verdict("shell", command="Git.exe status -s src\\a.py") == "passes"
    for command in ("git status; del x", "git status (del x)", "git status $x", "git status\ndel x"):
        assert await judge.verdict("shell", command=command) == "asks"


SHOWING_SECRETS = ["cat */id_rsa", "cat {.env,x}", "cat k{e,x}ys/[i]d_*", "for f in a.txt .env; do cat $f; done"]
SHOWING_SECRETS += ["for d in *; do cat $d/*; done", "f=.env; cat $f", "echo .env | xargs cat", "cat $(echo .env)"]
SHOWING_SECRETS += ["find . -type f | xargs cat", "find . -name '*.py' -o -name '.e*' | xargs cat", "grep -r x ."]
SHOWING_SECRETS += ["grep -rz x", "grep -r x ..", "ls -a | xargs head", "cp .e* x", "xargs cat < a.txt", "cat 'ke'ys/*"]


async def test_a_granted_program_asks_however_a_secret_is_named(judge):
    judge.configure(allow={"commands": ["cat", "echo", "find", "grep", "ls", "head", "cp"]})
    assert [c for c in SHOWING_SECRETS if await judge.verdict("shell", command=c) != "asks"] == []
    assert await judge.grant("shell", command="grep -r x .") == "exactly `grep -r x .`"
    assert ".env may hold secrets" in judge.questions[-1].title
    assert await judge.verdict("read_file", path=".env") == "asks"


async def test_a_search_that_skips_ignored_files_does_not_ask_about_them(judge):
    shutil.rmtree(judge.root / ".git")
    (judge.root / ".gitignore").write_text(".env\nkeys\n")
    commit_all(judge.root)
    judge.configure(trusted=True)
    verdicts = {"git grep x": "passes", "rg x": "passes", "rg --hidden x": "passes", "rg --no-ignore x": "asks"}
    assert {command: await judge.verdict("shell", command=command) for command in verdicts} == verdicts


async def test_denied_files_stay_denied_by_a_glob_a_loop_or_a_copy_into_a_folder(judge):
    judge.configure(mode="auto", deny={"read": ["src/a.py"], "write": ["keys/a.txt", "keys/**/n.txt"]})
    denied = ["cat */a.py", "cat src/{a,b}.py", "for f in a b; do cat src/$f.py; done", "grep -r x src"]
    denied += ["cp a.txt keys", "cp -t keys/ a.txt", "mv *.txt keys/", "cp -r ../notes keys", "cp -r ../notes/. keys"]
    assert [c for c in denied if await judge.verdict("shell", command=c) != "denied"] == []
    assert await judge.verdict("shell", command="cp a.txt src") == "passes"


async def test_a_copy_asks_for_a_protected_file_that_comes_after_many_others(judge):
    judge.configure(allow={"commands": ["cp"]})
    (judge.root / "many" / ".orca").mkdir(parents=True)
    for number in range(2100):
        (judge.root / "many" / str(number)).touch()
    assert await judge.verdict("shell", command="cp -r many/. src") == "passes"
    (judge.root / "many" / ".orca" / "config.toml").touch()
    assert await judge.verdict("shell", command="cp -r many/. src") == "asks"


async def test_a_copy_of_more_files_than_are_checked_asks_and_says_so(judge, monkeypatch):
    monkeypatch.setattr(named_files, "MAX_CHANGED", 10)
    judge.configure(allow={"commands": ["cp"]})
    for folder in "one", "two":
        (judge.root / folder).mkdir()
        for number in range(6):
            (judge.root / folder / str(number)).touch()
    assert await judge.verdict("shell", command="cp -r one src") == "passes"
    assert await judge.grant("shell", command="cp -r one two src") == "exactly `cp -r one two src`"
    assert "too many files to check" in judge.questions[-1].title
    judge.configure(mode="auto")
    assert await judge.verdict("shell", command="cp -r two one src") == "passes"


async def test_denying_one_subcommand_of_git_leaves_the_others(judge):
    judge.configure(mode="auto", deny={"commands": ["git push"]})
    for command in ("git stash push", "git -C . stash push -m x", "git log --grep push", "git commit -m push"):
        assert await judge.verdict("shell", command=command) == "passes"
    assert await judge.verdict("shell", command="git subtree push -P a b c") == "denied"


@pytest.mark.parametrize(
    ("granted", "covered", "twins"),
    [
        ("git clean -n", "git clean -nd src", ["git clean -fdx", "git clean -e -n -f", "git clean -n --no-dry-run -f"]),
        ("git stash list", "git stash show -p", ["git stash clear", "git stash drop"]),
        ("git reset a.txt", "git reset src", ["git reset --hard", "git reset HEAD~ --har", "git reset $x"]),
        ("git branch x", "git branch -a", ["git branch -D x", "git branch --delete x"]),
        ("git checkout main", "git checkout -b x", ["git checkout -- a.txt", "git checkout .", "git checkout -f x"]),
        ("git restore --staged a.txt", "git restore -S src", ["git restore a.txt", "git restore -S -W a.txt"]),
        ("git push", "git push -u origin x", ["git push -uf", "git push origin +x", "git push origin :x"]),
        ("npm run test", "npm run test -- -x", ["npm run deploy", "npm run --silent deploy"]),
        ("docker volume ls", "docker volume ls -q", ["docker volume rm x"]),
        ("gh pr view 1", "gh pr view 2", ["gh pr merge 1"]),
    ],
)
async def test_a_lasting_yes_covers_no_destructive_twin(judge, granted, covered, twins):
    await judge.grant("shell", command=granted)
    assert await judge.verdict("shell", command=covered) == "passes"
    assert [c for c in twins if await judge.verdict("shell", command=c) != "asks"] == []


async def test_a_lasting_yes_to_checking_out_branches_covers_no_checkout_of_files(judge):
    (judge.root / "lib").mkdir()
    (judge.root / "lib/mine.py").touch()
    await judge.grant("shell", command="git checkout -b feature")
    branches = ["git checkout main", "git checkout -q feature/x", "git checkout -b lib main"]
    files = [
        "git checkout lib/mine.py",
        "git checkout lib",
        "git checkout HEAD gone.py",
        "git checkout lib/mine.py --end-of-options -b",
        "cd lib && git checkout mine.py",
    ]
    assert [await judge.verdict("shell", command=each) for each in branches + files] == ["passes"] * 3 + ["asks"] * 5


async def test_the_grants_that_were_stored_for_a_command_still_cover_it(judge):
    stored = [Grant("exact", "python -m pytest a"), Grant("command", "npm run"), Grant("exact", "cd src && npx tsc")]
    Grants(Launch.of_process({})).add(stored, str(judge.root), None)
    for command in ("python -m pytest a", "npm run build", "cd src && npx tsc"):
        assert await judge.verdict("shell", command=command) == "passes"
    assert await judge.verdict("shell", command="python -m pytest b") == "asks"


@pytest.mark.parametrize(
    ("file", "text", "verdict"),
    [
        (".git/config", "[core]\n\tfsmonitor = ./x\n", "asks"),
        (".git/config", "[core]\r\n\tFSMonitor = true\r\n\thooksPath = .husky/_\r\n", "passes"),
        (".git/config", '[filter "a"] clean = sh x\n', "asks"),
        (".git/config", '[filter "lfs"]\n\tclean = git-lfs clean -- %f\n', "passes"),
        (".git/config", "[include]\n\tpath = ../x\n", "asks"),
        (".git/hooks/post-index-change", "", "asks"),
        ("src/.git/config", "[core]\nfsmonitor=./x\n", "asks"),
    ],
)
async def test_git_looks_unasked_only_where_it_runs_no_program_of_a_repository(judge, file, text, verdict):
    (judge.root / file).parent.mkdir(exist_ok=True)
    (judge.root / file).write_text(text)
    judge.configure(trusted=True)
    assert await judge.verdict("shell", command="git status") == verdict
