import time

from distributed import Client, LocalCluster, get_worker

from analytic.enumeration import executor


def test_workers_that_join_late_receive_tasks(monkeypatch):
    def get_worker_name(task):
        time.sleep(0.02)
        return task, get_worker().name

    monkeypatch.setattr(executor, "MAX_BATCH_SIZE", 1)
    address = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **address) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        submitted, submit = [], client.submit
        monkeypatch.setattr(client, "submit", lambda *args, **kwargs: submitted.append(args) or submit(*args, **kwargs))
        results = executor.TaskExecutor(1, client).map(get_worker_name, range(100), "Test")
        received = [next(results)]
        cluster.scale(8)
        client.wait_for_workers(8)
        received.append(next(results))
        assert len(submitted) > 8 * executor.PENDING_BATCHES_PER_THREAD
        tasks, worker_names = zip(*received, *results, strict=True)
    assert tasks == tuple(range(100))
    assert len(set(worker_names)) == 8
