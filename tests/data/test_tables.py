from hypothesis import given
from hypothesis import strategies as st

from matrec_dist.data.tables import csv_bytes, read_csv


@given(text=st.text("=+-@'\",;a1 \n", min_size=1).filter(lambda text: text == text.strip()))
def test_our_tables_run_nothing_and_read_back_unchanged(text, tmp_path_factory):
    path, data = tmp_path_factory.mktemp("table") / "t.csv", csv_bytes(["path"], [[text]])
    path.write_bytes(data)
    assert data.split(b"\n", 1)[1].lstrip(b'"')[:1] not in b"=+-@"
    assert [row["path"] for _, row in read_csv(str(path), ["path"])] == [text]
