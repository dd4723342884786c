import pytest
import torch

from sonoset.schemas import Acquisition, InputError
from sonoset.schemas.training import (
    SoundSpeedTraining,
)
from sonoset.trainers.sound_speed.network import SoundSpeedNetwork, chosen_network
from support.geometry import SMALL_RING


@pytest.mark.parametrize("network", ["backprojection", "resnet"])
def test_other_rings_and_several_frequencies_work(network):
    changes = {"element_count": 15, "frequencies_hz": (4e5, 5e5), "grid_size": 45}
    acquisition = Acquisition.model_validate(SMALL_RING.model_dump() | changes)
    model = SoundSpeedNetwork(acquisition, SoundSpeedTraining(network=network, widths=(4, 4, 4)))
    maps, _ = model.answer(torch.ones((2, 2, 15, 15), dtype=torch.complex64))
    assert maps.shape == (2, 45, 45)
    assert (maps[:, ~acquisition.region.mask()] == 1500).all()


def test_a_back_projection_too_large_to_fit_is_refused_or_replaced():
    clinical = Acquisition.preset("ring220")
    with pytest.raises(InputError, match="resnet"):
        chosen_network(clinical, SoundSpeedTraining(network="backprojection"))
    assert chosen_network(clinical, SoundSpeedTraining()) == "resnet"
    assert chosen_network(Acquisition.preset("ring20"), SoundSpeedTraining()) == "backprojection"
