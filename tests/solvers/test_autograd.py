import numpy as np
import pytest

from sonoset.schemas import Acquisition, InputError
from sonoset.solvers import misfit_and_gradient, simulate
from support.geometry import ARC
from support.needs import need
from support.solving import difference, rough_attenuation, rough_density, rough_map

need("torch")
import torch  # noqa: E402

from sonoset.solvers import autograd  # noqa: E402


@pytest.mark.parametrize("stencil", ["fourth-order", "compact"])
def test_gradcheck_passes_for_every_property_on_the_whole_grid(stencil, engine):
    scanner = Acquisition(
        ring_diameter_m=1.4e-3,
        spacing_m=0.3e-3,
        grid_size=14,
        element_count=3,
        transmitters=(2, 0),
        frequencies_hz=(3e5, 5e5),
        pml_nodes=8,
        stencil=stencil,
    )
    noise = torch.rand(3, 2, 14, 14, dtype=torch.float64, generator=torch.manual_seed(0))
    inputs = [(1 + each / 10).requires_grad_() for each in (noise[0], noise[1, 0], noise[2, :1])]

    def signals(speed, attenuation, density):
        maps = {"attenuation": 20 * attenuation, "density": 1000 * density}
        return autograd.simulate(1450 * speed, scanner, engine, **maps)

    assert torch.autograd.gradcheck(signals, inputs, atol=1e-9, rtol=1e-5, fast_mode=True)


def test_batch_axes_broadcast_and_float32_stays_single():
    speeds = np.reshape([rough_map(ARC, seed) for seed in range(6)], (2, 3, *ARC.map_shape))
    maps = {"attenuation": rough_attenuation(ARC), "density": rough_density(ARC)}
    signals = autograd.simulate(torch.from_numpy(speeds), ARC, **maps)
    assert (signals.shape, signals.dtype) == ((2, 3, *ARC.signal_shape), torch.complex64)
    assert difference(signals[1, 2].numpy(), simulate(speeds[1, 2], ARC, **maps)) < 1e-6
    assert autograd.simulate(torch.from_numpy(speeds[:0]), ARC).shape[:2] == (0, 3)


@pytest.mark.parametrize("region_only", [False, True])
def test_a_misfit_written_in_torch_has_the_adjoint_gradient(region_only):
    observed, inside = simulate(rough_map(ARC), ARC), ARC.region.mask()
    speed = torch.tensor(ARC.water_map(), requires_grad=True)
    error = autograd.simulate(speed, ARC, region_only=region_only) - torch.from_numpy(observed)
    (error[:, torch.from_numpy(~ARC.self_pairs())].abs().square().sum() / 2).backward()
    _, expected = misfit_and_gradient(ARC.water_map(), observed, ARC)
    assert difference(speed.grad.numpy() * inside, expected) < 1e-5
    assert speed.grad.numpy()[~inside].any() != region_only


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        ({"density": torch.full((3, *ARC.map_shape), 1e3)}, "broadcast"),
        ({"density": torch.tensor(1e3)}, "must end in"),
        ({"density": torch.ones(ARC.map_shape)}, "kg/m³"),
        ({"desnity": torch.ones(ARC.map_shape)}, "unknown property"),
    ],
)
def test_bad_maps_are_refused(maps, cause):
    with pytest.raises(InputError, match=cause):
        autograd.simulate(torch.full((2, *ARC.map_shape), 1500.0), ARC, **maps)
