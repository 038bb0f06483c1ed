import pytest


@pytest.fixture
def quick_store():
    """Here every store is really migrated, and waits for the disk."""
