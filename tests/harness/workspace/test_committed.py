from harness.workspace import Workspace
from harness.workspace.changes.committed import Commits, note_start
from harness.workspace.changes.records import Author
from harness.workspace.snapshots.head import HeadMove
from support.git import commit_all, git


async def test_a_commands_commit_is_noticed_even_if_the_first_look_came_after_it(tmp_path):
    top, heads = str(tmp_path.resolve()), []
    for _ in range(2):
        commit_all(tmp_path)
        heads.append(git(tmp_path, "rev-parse", "HEAD").strip())
    writer = Workspace(tmp_path).writer("session")
    writer.journal.put(writer.journal.with_text_created(f"{top}/a.txt", "a\n", (), Author()))
    commits = Commits(writer.journal, writer.files)
    assert await commits.moves() == []
    note_start(writer.journal, top, HeadMove(top, heads[0], [f"{heads[1][:7]} work"]))
    assert await commits.moves() == [(top, *heads)] and await commits.moves() == []
