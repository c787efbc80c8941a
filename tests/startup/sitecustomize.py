"""Every process of the tests imports this. It saves each that imports torch about two seconds."""

import atexit
import gc

gc.set_threshold(50_000, 20, 20)
atexit.register(gc.freeze)  # so that Python's exit has no million objects to collect
