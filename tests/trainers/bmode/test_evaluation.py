import pytest

from sonoset.schemas import InputError
from sonoset.trainers import evaluate
from support.runs import (
    learnable_bmode,
)


def test_other_maps_and_other_tasks_are_refused(channel_run, datasets_folder, tiny_photos):
    with pytest.raises(InputError, match=r"feature maps.*--like"):
        evaluate(channel_run.folder, [learnable_bmode(datasets_folder, "paper")])
    with pytest.raises(InputError, match="holds photos data"):
        evaluate(channel_run.folder, [tiny_photos])
