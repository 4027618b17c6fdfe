import pytest

COMMIT = "0" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An offline hub cache. It returns a function that makes the folder of a model's revisions."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))

    def folder_of(name, revisions=("main",)):
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        for revision in revisions:
            (repository / "refs" / revision).write_text(COMMIT)
        return repository / "snapshots" / COMMIT

    return folder_of
