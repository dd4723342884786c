from sonoset.schemas import Acquisition

SMALL_RING = Acquisition.preset("ring20", ring_diameter_m=0.006, element_count=16, grid_size=44)
SMALL_RING_TOML = "[acquisition]\nring_diameter_m = 0.006\nelement_count = 16\ngrid_size = 44\n"
