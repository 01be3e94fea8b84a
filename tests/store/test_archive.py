"""Archives are what Zarr itself would write."""

import json
import zipfile

import numpy as np
import pytest
import zarr

from matrec_dist.store import archive


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u4", "i8", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 5)])
def test_zarr_describes_an_array_the_same_way_and_reads_it(dtype, shape, tmp_path):
    values = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    (tmp_path / "a.zip").write_bytes(archive.pack({}, {"values": values}))
    own = {}
    zarr.create_array(own, shape=shape, dtype=dtype, chunks=tuple(max(1, side) for side in shape), compressors=None)
    with zipfile.ZipFile(tmp_path / "a.zip") as members:
        assert json.loads(members.read("values/zarr.json")) == json.loads(own["zarr.json"].to_bytes())
    with zarr.storage.ZipStore(tmp_path / "a.zip") as store:
        assert np.array_equal(zarr.open_group(store, mode="r")["values"][...], values)
