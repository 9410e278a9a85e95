"""Each xdist worker repeats the imports and fixtures that it needs, so tests that share a slow one stay together."""

import pytest

GROUPS = {
    "trainer": ("tests/trainer/",),
    "torch": ("tests/labeler/test_local_model.py", "tests/labeler/test_make.py", "tests/labeler/test_distil.py"),
    "browser": ("tests/labeler/test_review.py", "tests/labeler/test_service_page.py"),
    "service": ("tests/labeler/test_service.py",),
    "wheel": ("tests/test_install.py",),
}


def pytest_collection_modifyitems(items):
    for item in items:
        for group, places in GROUPS.items():
            if item.nodeid.startswith(places):
                item.add_marker(pytest.mark.xdist_group(group))
