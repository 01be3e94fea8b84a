"""The fork server's first import. The others make many objects and free few, so nothing is collected meanwhile."""

import gc

gc.disable()
