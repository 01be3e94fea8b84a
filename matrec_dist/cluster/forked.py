"""The fork server's last import. Frozen objects are never scanned again, so workers share their pages."""

import gc

gc.freeze()
gc.enable()
