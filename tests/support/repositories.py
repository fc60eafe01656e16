"""Git repositories for tests."""

from support import studies


def git(folder, *arguments):
    """Commits are dated long before any run."""
    return studies.git(folder, *map(str, arguments), date="2020-01-01T00:00:00Z")


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "A step")
    return git(folder, "rev-parse", "HEAD")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
