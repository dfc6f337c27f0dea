import time

import pytest

from onnxlab.runtime.failures import CrashError
from onnxlab.runtime.stopping import StoppedError, check_stop
from onnxlab.runtime.threads import threads, two_at_a_time


def test_work_stops_when_its_caller_fails():
    def endless():
        while True:
            check_stop()
            time.sleep(0.001)

    with pytest.raises(KeyError), threads(1) as submit:
        future = submit(endless)
        while not future.running():
            time.sleep(0.001)
        raise KeyError
    assert isinstance(future.exception(), StoppedError)


def test_a_job_that_saw_a_crash_is_done_again_alone():
    crashes = [CrashError("beside it")]

    def innocent():
        if crashes:
            raise crashes.pop()
        return 1

    assert [result() for result in two_at_a_time([lambda: 0, innocent, lambda: 2])] == [0, 1, 2]
