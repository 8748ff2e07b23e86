"""Celery, with the server as both its broker and its result backend."""

import pytest
from celery import Celery, chord
from celery.contrib.testing.worker import start_worker


def test_tasks_run_and_report(url):
    app = Celery(broker=f"{url}/0", backend=f"{url}/1")

    @app.task
    def divide(dividend, divisor):
        return dividend // divisor

    @app.task
    def total(numbers):
        return sum(numbers)

    with start_worker(app, perform_ping_check=False, shutdown_timeout=30):
        assert divide.delay(42, 6).get(timeout=30) == 7
        assert divide.apply_async((8, 2), priority=6).get(timeout=30) == 4
        with pytest.raises(ZeroDivisionError):
            divide.delay(1, 0).get(timeout=30)
        halves = [divide.s(number, 2) for number in range(0, 20, 2)]
        assert chord(halves)(total.s()).get(timeout=30) == 45
