import pytest

from tests.support.models import names


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_kernels_are_listed_under_the_user_s_nodes_slowest_first(dtype, block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = block.model.cast(dtype)
    profile = model.profile(block.inputs)
    assert profile.latency_ms > 0
    assert list(profile.nodes.columns[:4]) == ["node", "op", "device", "time_ms"]
    assert set(profile.nodes.device) == {"cpu"}
    assert profile.nodes.time_ms.is_monotonic_decreasing
    assert "/mlp/up/MatMul" in set(profile.nodes.node)
    assert profile.nodes.node.isin(names(model.nodes)).mean() > 0.8
    assert not list(tmp_path.iterdir())


def test_the_bars_add_up_to_the_table(unet):
    profile = unet.model.profile(unet.inputs)
    assert sum(bar.get_width() for bar in profile.plot().patches) == pytest.approx(profile.nodes.time_ms.sum())
