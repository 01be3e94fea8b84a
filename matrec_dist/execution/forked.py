"""The fork server's last import. Frozen objects are never scanned again, so workers share their pages."""

import gc

gc.freeze()
gc.set_threshold(20_000)
gc.enable()
