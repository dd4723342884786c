"""FiftyOne's web server, as a script: `python server.py ADDRESS PORT DATASET`.

FiftyOne's own script answers SIGTERM by waiting for every browser tab to close, and then deletes
all datasets that are not persistent, whoever made them. This one leaves SIGTERM to end it at once.
"""

import asyncio
import os
import sys


def serve(address: str, port: int, dataset_name: str) -> None:
    # In its query performance mode the App counts every slice as a sample, and counts no values.
    os.environ.setdefault("FIFTYONE_APP_DEFAULT_QUERY_PERFORMANCE", "false")
    import fiftyone.server.main as server  # First, since it prepares the environment.

    # isort: split
    import fiftyone as fo
    from fiftyone.core.state import StateDescription, build_color_scheme
    from fiftyone.server.events.state import set_state
    from hypercorn.asyncio import serve
    from hypercorn.config import Config

    dataset = fo.load_dataset(dataset_name)
    set_state(StateDescription(dataset=dataset, color_scheme=build_color_scheme(None, dataset)))
    server.set_port(port)
    config = Config.from_mapping(bind=[f"{address}:{port}"])
    # Given a trigger of its own, here one that never comes, Hypercorn handles no signal.
    asyncio.run(serve(server.app, config, shutdown_trigger=asyncio.Event().wait))


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
