"""RQ, which keeps each job's results in a stream."""

import operator

import redis
from rq import Queue, SimpleWorker


def test_jobs_run_and_report(url):
    with redis.Redis.from_url(url) as connection:
        queue = Queue(connection=connection)
        first = queue.enqueue(operator.floordiv, 42, 6)
        second = queue.enqueue(operator.add, 1, 2, depends_on=first)
        failing = queue.enqueue(operator.floordiv, 1, 0)

        assert SimpleWorker([queue], connection=connection).work(burst=True)

        assert first.return_value() == 7
        assert second.latest_result(timeout=30).return_value == 3
        assert "ZeroDivisionError" in failing.latest_result().exc_string
        assert queue.failed_job_registry.get_job_ids() == [failing.id]
