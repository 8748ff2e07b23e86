"""These tests take fixed ports, so they run only in the network that tests/deploy.sh makes."""

import os
import re

import pytest
from kubernetes import Namespace, start_control_plane
from programs import Background

if "POTSHERD_HOSTS" not in os.environ:
    pytest.exit("Run tests/deploy.sh.", returncode=1)


@pytest.fixture
def background(tmp_path):
    with Background(tmp_path) as programs:
        yield programs


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with Background(tmp_path_factory.mktemp("control-plane")) as programs:
        yield start_control_plane(programs)


@pytest.fixture
def namespace(control_plane, request):
    return Namespace(control_plane, re.sub("[^a-z]+", "-", request.node.name)[-40:].strip("-"))
