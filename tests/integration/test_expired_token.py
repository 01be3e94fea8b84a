import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import s3fs

import matrec_dist
from matrec_dist import retries
from matrec_dist.errors import StorageError


@pytest.fixture
def bucket(photos, monkeypatch):
    """``s3://bucket`` on loopback, with the photos. It answers ``expired`` reads, after ``valid`` ones, as AWS does."""

    class Handler(BaseHTTPRequestHandler):
        valid = expired = 0

        def do_GET(self):
            address = urlsplit(self.path)
            query = parse_qs(address.query)
            path = photos / address.path.removeprefix("/bucket").lstrip("/")
            if "list-type" in query:
                return self.answer(200, self.listing(query.get("prefix", [""])[0]))
            if not path.is_file():
                return self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
            Handler.valid -= 1
            if Handler.valid < 0 < Handler.expired:
                Handler.expired -= 1
                message = b"<Message>The provided token has expired.</Message>"
                return self.answer(400, b"<Error><Code>ExpiredToken</Code>%s</Error>" % message)
            first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
            self.answer(200, path.read_bytes()[int(first) : int(last) + 1 if last else None])

        do_HEAD = do_GET

        def listing(self, prefix):
            rows = []
            for path in sorted(photos.glob(f"{prefix}*")):
                if path.is_dir():
                    rows.append(f"<CommonPrefixes><Prefix>{prefix}{path.name}/</Prefix></CommonPrefixes>")
                else:
                    size = path.stat().st_size
                    rows.append(f"<Contents><Key>{prefix}{path.name}</Key><Size>{size}</Size></Contents>")
            return f"<ListBucketResult><KeyCount>{len(rows)}</KeyCount>{''.join(rows)}</ListBucketResult>".encode()

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Handler
        server.shutdown()
        s3fs.S3FileSystem.clear_instance_cache()


def test_an_expired_token_is_waited_out_or_fails_the_command(bucket, searched, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0, 0, 0))
    model = matrec_dist.load(searched)
    bucket.valid, bucket.expired = 6, 2
    assert [found.label for found in model.predict("s3://bucket/blobs")] == ["blobs"] * 12
    assert bucket.expired == 0
    bucket.valid, bucket.expired = 6, 10**6
    with pytest.raises(StorageError, match=r"s3://bucket/blobs/.* cannot be reached"):
        model.predict("s3://bucket/blobs")
